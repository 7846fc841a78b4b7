"""A file of known failures, which lets the CI of an incomplete target fail on news alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import Self

from ptxconform import census, files
from ptxconform.errors import SuiteError
from ptxconform.model.probe import EDITION
from ptxconform.model.results import FormResult, Results, Verdict
from ptxconform.model.vector import BESIDE_THE_FORMS

VERSION = 1
HEADER = f"# ptxconform-baseline {VERSION}"
EDITION_LINE = f"# ptxconform-edition {EDITION}"
MAX_BYTES = 8 << 20

_HEADER = re.compile(r"\s*#\s*ptxconform-baseline\s+([0-9]{1,9})\b")
_EDITION = re.compile(r"\s*#\s*ptxconform-edition\s+([0-9]{1,9})\b")
_NARROWING = ("patterns", "families", "types", "used_by", "rerun_failed", "shard", "narrowed_to")
_LINE_END = re.compile(r"\r\n|\r|\n")
_PATTERN = re.compile(r"[\w.:%*?\[\]!-]{1,200}")
_NOT_LITERAL = re.compile(r"[^\w.:%-]")
_FAILING = [verdict for verdict in Verdict if verdict not in (Verdict.EXACT, Verdict.NOT_TESTABLE)]


@dataclass(frozen=True)
class Entry:
    line: int
    pattern: str
    """A form, an opcode or a glob."""
    verdict: Verdict | None
    """The worst that is tolerated. None tolerates any failure."""
    comment: str

    @cached_property
    def is_form(self) -> bool:
        literal = not _NOT_LITERAL.search(self.pattern)
        return literal and (self.pattern in census.forms() or not _is_opcode(self.pattern))

    @cached_property
    def _glob(self) -> re.Pattern[str]:
        return re.compile(translate(self.pattern))

    def matches(self, form: str, opcode: str) -> bool:
        return (
            self.pattern == form if self.is_form else self.pattern == opcode or bool(self._glob.match(form))
        )

    def tolerates(self, verdict: Verdict) -> bool:
        return self.verdict is None or verdict.severity <= self.verdict.severity

    def is_uncovered(self, form: FormResult) -> bool:
        """Whether a form that was blocked, so that its own verdict was unknown, now shows a failure.

        While any probe is still blocked, the form is taken to have broken. A wider glob than `OPCODE.*`
        does not say that this form was ever blocked.
        """
        was_blocked = self.verdict is Verdict.BLOCKED and (self.is_form or self.pattern == f"{form.opcode}.*")
        is_blocked = any(each.verdict is Verdict.BLOCKED for each in form.findings)
        return was_blocked and form.failed and not is_blocked and not self.tolerates(form.verdict)

    def after(self, form: FormResult) -> Verdict | None:
        """The verdict to write for a form that fails. Being blocked does not erase what is known of it."""
        hidden = self.is_form and form.verdict is Verdict.BLOCKED and self.tolerates(form.verdict)
        return self.verdict if hidden or self.verdict is None else form.verdict


@dataclass(frozen=True)
class Standing:
    """A run, held against a baseline."""

    path: Path
    new: list[FormResult] = field(default_factory=list)
    worse: list[tuple[FormResult, Entry]] = field(default_factory=list)
    known: set[str] = field(default_factory=set)
    uncovered: list[FormResult] = field(default_factory=list)
    """Among the known: they were blocked, and now fail on their own."""
    unseen: list[FormResult] = field(default_factory=list)
    """They would be new or worse, but for probes and checks of a later edition than the baseline's."""
    passing: list[tuple[FormResult, Entry]] = field(default_factory=list)
    unmatched: list[Entry] = field(default_factory=list)
    """Entries that name no form at all, and so are probably mistyped."""

    @property
    def regressions(self) -> list[FormResult]:
        return self.new + [form for form, _ in self.worse]


class Baseline:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines = _LINE_END.split(text.rstrip()) if text.strip() else []
        self.entries = [entry for entry in map(self._parse, count(1), self._lines) if entry]
        editions = [int(match[1]) for match in map(_EDITION.match, self._lines) if match]
        self.edition = max(editions, default=1)
        self._forms = {entry.pattern: entry for entry in self.entries if entry.is_form}
        self._globs = [entry for entry in reversed(self.entries) if not entry.is_form]

    @classmethod
    def load(cls, path: Path, *, may_be_absent: bool = False) -> Self:
        if not path.exists():
            if may_be_absent:
                return cls(path, f"{HEADER}\n{EDITION_LINE}")
            raise SuiteError(f"there is no baseline at {path}; `ptxconform run --update-baseline` makes one")
        return cls(path, files.read_text(path, "baseline", MAX_BYTES))

    def entry(self, form: str, opcode: str) -> Entry | None:
        """A form's own line counts, or else the last glob that matches it."""
        return self._forms.get(form) or next(
            (each for each in self._globs if each.matches(form, opcode)), None
        )

    def predates_the_failure(self, form: FormResult) -> bool:
        """Whether the form does as the baseline expects in all the probes and checks of its edition."""
        entry, failures = self.entry(form.form, form.opcode), [each for each in form.findings if each.failed]
        seen = [each.verdict for each in failures if each.edition <= self.edition]
        return len(seen) < len(failures) and all(entry and entry.tolerates(verdict) for verdict in seen)

    def compare(self, results: Results) -> Standing:
        standing = Standing(self.path)
        for form in results.forms:
            entry = self.entry(form.form, form.opcode)
            if not form.failed:
                standing.passing.extend([(form, entry)] if entry and form.passed else [])
            elif entry and entry.tolerates(form.verdict):
                standing.known.add(form.form)
            elif entry and entry.is_uncovered(form):
                standing.known.add(form.form)
                standing.uncovered.append(form)
            elif self.predates_the_failure(form):
                standing.unseen.append(form)
            elif entry:
                standing.worse.append((form, entry))
            else:
                standing.new.append(form)
        opcodes = _opcode_of_each_form(results)
        whole = _is_whole(results)  # or else the results lack the names of other syntax checks and programs
        ours = [each for each in self.entries if whole or not _is_beside_the_forms(each.pattern)]
        standing.unmatched.extend(entry for entry in ours if not any(_matched(entry, opcodes)))
        return standing

    def updated(self, results: Results) -> Self:
        """Tolerates just the failures of this run. Comments stay, and so does what the run did not test."""
        opcodes = _opcode_of_each_form(results)
        tested = {form.form: form for form in results.forms if form.failed or form.passed}
        replacements = {entry.line: self._revised(entry, opcodes, tested) for entry in self.entries}
        lines = [] if any(map(_HEADER.match, self._lines)) else [HEADER]
        lines += [
            new for number, line in enumerate(self._lines, 1) for new in replacements.get(number, [line])
        ]
        # After a partial run, the new probes of the other forms have still not been seen.
        if self.edition < EDITION and _is_whole(results):
            lines = [line for line in lines if not _EDITION.match(line)]
            lines.insert(1 + next(at for at, line in enumerate(lines) if _HEADER.match(line)), EDITION_LINE)
        kept = type(self)(self.path, "\n".join(lines))
        standing = kept.compare(results)
        lines += _lines_for(standing.regressions + standing.unseen, opcodes, kept)
        return type(self)(self.path, self._newline.join(lines) + self._newline)

    @classmethod
    def update(cls, path: Path, results: Results) -> None:
        """Reads the file afresh, since another shard may have updated it during this run."""
        files.update(path, lambda: bytes(cls.load(path, may_be_absent=True).updated(results)))

    def __bytes__(self) -> bytes:
        return "".join(line + self._newline for line in self._lines).encode(errors="surrogateescape")

    def _revised(self, entry: Entry, opcodes: dict[str, str], tested: dict[str, FormResult]) -> list[str]:
        """A glob that now covers a passing form gives way to the forms that still need it."""
        matched = list(_matched(entry, opcodes))
        wanted = {
            form: entry.after(tested[form]) if form in tested else entry.verdict
            for form in matched
            if self.entry(form, opcodes[form]) is entry and not (form in tested and tested[form].passed)
        }
        verdicts = set(wanted.values())
        if not any(tested[form].passed for form in matched if form in tested):
            if verdicts <= {entry.verdict}:
                return [self._lines[entry.line - 1]]
            if len(verdicts) == 1:
                return [_line(entry.pattern, verdicts.pop(), entry.comment)]
        remark = f"# {entry.pattern}{'' if wanted else ' passes now'}: {entry.comment.lstrip('# ')}"
        return [remark] * bool(entry.comment) + [_line(_literal(form), wanted[form]) for form in wanted]

    def _parse(self, number: int, line: str) -> Entry | None:
        if (header := _HEADER.match(line)) and int(header[1]) > VERSION:
            raise SuiteError(f"{self.path} is in baseline format {header[1]}: upgrade ptxconform")
        text, mark, comment = line.partition("#")
        if not text.strip():
            return None
        pattern, *words = text.split()
        place = f"{self.path}, line {number}"
        if not _PATTERN.fullmatch(pattern):
            raise SuiteError(
                f"{place}: {pattern!r:.80} is not a form or a glob; write `FORM [VERDICT] [# comment]`"
            )
        verdict = re.sub("[-_]", " ", " ".join(words).lower())
        if verdict and verdict not in _FAILING:
            raise SuiteError(
                f"{place}: {' '.join(words)!r:.80} is not a failing verdict ({', '.join(_FAILING)}); "
                "write one form a line, and start a comment with #"
            )
        return Entry(number, pattern, Verdict(verdict) if verdict else None, mark + comment)


def _is_whole(results: Results) -> bool:
    return not any(map(results.settings.get, _NARROWING))


def _is_opcode(name: str) -> bool:
    """Or its like among syntax checks and programs: `syntax.debug` for `syntax.debug.loc`."""
    return name.count(".") == 1 if _is_beside_the_forms(name) else name in _opcodes()


def _is_beside_the_forms(name: str) -> bool:
    return name.partition(".")[0] in BESIDE_THE_FORMS


@cache
def _opcodes() -> set[str]:
    return {row.opcode for row in census.rows()}


def _opcode_of_each_form(results: Results) -> dict[str, str]:
    return {row.form: row.opcode for row in census.rows()} | {
        form.form: form.opcode for form in results.forms
    }


def _matched(entry: Entry, opcodes: dict[str, str]) -> Iterator[str]:
    if entry.is_form:
        return iter([entry.pattern] if entry.pattern in opcodes else [])
    return (form for form, opcode in opcodes.items() if entry.matches(form, opcode))


def _lines_for(failures: Iterable[FormResult], opcodes: dict[str, str], kept: Baseline) -> Iterator[str]:
    """One glob for an opcode that fails alike in every form, and otherwise a line for each form."""
    groups: dict[tuple[str, Verdict], list[str]] = defaultdict(list)
    for form in failures:
        groups[form.opcode, form.verdict].append(form.form)
    for (opcode, verdict), forms in groups.items():
        whole = len(forms) > 1 and set(forms) == {form for form in opcodes if form.startswith(f"{opcode}.")}
        # A glob would also hide the syntax checks or programs that did not run.
        whole &= not _is_beside_the_forms(opcode)
        if whole and not any(kept.entry(form, opcode) for form in forms):
            yield _line(f"{_literal(opcode)}.*", verdict)
        else:
            yield from (_line(_literal(form), verdict) for form in forms)


def _literal(form: str) -> str:
    """A file of cases can call a form anything, and that must not read as a comment or a second entry."""
    return _NOT_LITERAL.sub("?", form[:199]) + "*" * (len(form) > 199)


def _line(pattern: str, verdict: Verdict | None, comment: str = "") -> str:
    return f"{pattern:<39} {verdict or '':<11} {comment}".rstrip()
