"""All that a report says, whatever its format. In its sentences, what came from outside is in backticks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ptxconform.model.agreement import Agreement
from ptxconform.model.identity import Identity
from ptxconform.model.probe import Observation
from ptxconform.model.results import FormResult, Results
from ptxconform.model.vector import Kind
from ptxconform.report import beside, cards
from ptxconform.report.causes import Cause, causes
from ptxconform.report.changes import KINDS, Change, changes
from ptxconform.report.coverage import Coverage, measure
from ptxconform.report.text import code, contents, counted
from ptxconform.running.baseline import Standing

OBSERVATIONS = {
    Observation.RUNS: "runs, effect not observable",
    Observation.MODELLED: "modelled, unverified",
    Observation.UNLOADABLE: "no driver will load it",
}
_COUNTED_APART = {
    Observation.RUNS: "{} with no visible effect, such as fences: only checked to run",
    Observation.MODELLED: "{} that no card could check: only what the manual fixes is graded",
    Observation.UNLOADABLE: "{} that ptxas accepts and NVIDIA's driver will not load",
}
_FILTERS = {
    "patterns": "",
    "families": "--family ",
    "types": "--type ",
    "used_by": "--used-by ",
    "rerun_failed": "--rerun-failed ",
    "shard": "--shard ",
}
_LISTED = 10

Fact = tuple[str, str]
"""A label and a sentence."""


@dataclass(frozen=True)
class Report:
    results: Results
    earlier: Results | None = None
    standing: Standing | None = None
    baseline_rewritten: bool = False

    @cached_property
    def coverage(self) -> Coverage:
        return measure(self.results)

    @cached_property
    def causes(self) -> list[Cause]:
        return causes(self.results)

    @cached_property
    def changes(self) -> list[Change]:
        return changes(self.earlier, self.results) if self.earlier else []

    @property
    def news(self) -> list[FormResult]:
        """The failures that fail the run."""
        if self.baseline_rewritten:
            return []
        return self.standing.regressions if self.standing else self.results.failures

    @property
    def exit_status(self) -> int:
        if not self.results.failures:
            return self.results.exit_status
        return int(bool(self.news or self.results.lacking_evidence))

    @property
    def beside(self) -> list[str]:
        return list(beside.scores(self.results.forms))

    def outcome(self) -> Fact:
        results, forms = self.results, self.results.forms_alone
        scores = [f"{sum(form.passed for form in forms):,} of {len(forms):,} forms pass"] * bool(forms)
        text = ", ".join(scores + self.beside)
        text += f", {len(results.failures):,} fail" if results.failures else ""
        text += f", {len(results.lacking_evidence):,} lack the evidence" if results.lacking_evidence else ""
        text += f" ({counted(sum(form.probes for form in results.forms), 'probe')})"
        if self.standing and results.failures:
            unseen = [] if self.baseline_rewritten else self.standing.unseen
            text += f"; the baseline knows {len(results.failures) - len(self.news) - len(unseen):,} of the failures"
            text += f", and is older than the probes of {len(unseen):,}" if unseen else ""
        return ("PASS", "FAIL", "NOT RUN")[self.exit_status], text

    def setting(self) -> Iterator[Fact]:
        """What was run, and against which answers."""
        results, settings = self.results, self.results.settings
        yield "Target", _identity(results.target)
        if results.against:
            yield "Against", _identity(results.against)
        suite = f"ptxconform {code(results.suite_version)}, with the answers for {code(results.architecture)}"
        yield "Suite", suite + ", strict" * bool(settings.get("strict"))
        if retarget := settings.get("retarget"):
            yield "Retarget", f"probes were rewritten for {code(retarget)}"
        for pack in results.packs:
            facts = [code(pack[key]) for key in ("evidence", "device", "date") if pack.get(key)]
            facts.append(f"checksum {code(pack.get('checksum', '')[:12])}")
            yield "Probes" if results.against else "Vectors", f"{code(pack.get('name'))} ({', '.join(facts)})"
        yield from (("Filter", text) for text in self.filters())

    def filters(self) -> list[str]:
        settings = self.results.settings
        groups = [group for group in (settings, settings.get("narrowed_to")) if isinstance(group, dict)]
        return [code(text) for group in groups if (text := _filter(group))]

    @cached_property
    def hardware(self) -> str:
        """One sentence on the cards behind the answers. Empty where the answers are not the vectors' own."""
        results = self.results
        unchecked = not self._cards and any(pack.get("kind") == Kind.RECORDED for pack in results.packs)
        return "" if results.against or unchecked else cards.headline(self._cards, results.packs)

    @cached_property
    def _cards(self) -> cards.Tallies:
        return cards.tally(form.agreement for form in self.results.forms_alone)

    def evidence(self) -> Iterator[Fact]:
        """How far the verdicts can be trusted."""
        forms = self.results.forms_alone
        if self.hardware:
            yield "Hardware", self.hardware
            for card, tally in self._cards.items():
                if rest := cards.the_rest(tally):
                    yield "Hardware", f"Not confirmed on {code(card)}: {rest}."
        yield "Evidence", _evidence(self.results.forms)
        observations = Counter(form.observation for form in forms)
        for observation, phrase in _COUNTED_APART.items():
            if observations[observation]:
                yield "Weaker", phrase.format(counted(observations[observation], "form"))
        if questions := {question for form in forms for question in form.unsettled}:
            where = counted(sum(bool(form.unsettled) for form in forms), "form")
            yield (
                "Unsettled",
                f"{counted(len(questions), 'open question')} in {where}; each rival rule passes",
            )

    def warnings(self) -> Iterator[Fact]:
        results = self.results
        yield from _listed(
            "Conflict", [code(conflict) for form in results.forms for conflict in form.conflicts]
        )
        yield from _listed(
            "Contradicted", [code(each) for form in results.forms for each in form.contradictions]
        )
        stale = [code(each) for form in results.forms for each in form.stale]
        yield from _listed(
            "Stale", [f"{each} is of a launch that no probe makes: no evidence" for each in stale]
        )
        yield from _listed("Not used", list(map(code, results.passed_over)))
        required = code(results.settings.get("require_evidence"))
        lacking = [
            f"{code(form.form)} is {_why_lacking(form, results.settings['require_evidence'])} on {required}"
            for form in results.lacking_evidence
        ]
        yield from _listed("Missing", lacking)
        yield from _listed("Used", list(map(code, results.notes)))
        if any("--used-by" in text for text in self.filters()):
            yield from _listed(
                "Used", [f"{code(each.form)} has no probe in these vectors" for each in results.unprobed]
            )
        if self.standing:
            yield from self._against_the_baseline(self.standing)

    def since(self) -> Iterator[Fact]:
        if self.earlier:
            kinds = Counter(change.kind for change in self.changes)
            tally = ", ".join(f"{kinds[kind]:,} {kind}" for kind in KINDS if kinds[kind]) or "no change"
            shared = len(
                {form.form for form in self.earlier.forms} & {form.form for form in self.results.forms}
            )
            yield (
                "Since",
                f"{_identity(self.earlier.target)}: {tally} in the {counted(shared, 'form')} of both runs",
            )
            if _yardstick(self.earlier) != _yardstick(self.results):
                yield (
                    "Since",
                    "the runs differ in their vectors or options, which may be why a verdict changed",
                )
            for kind in KINDS:
                changed = [each for each in self.changes if each.kind == kind]
                lines = [f"{code(each.form)}: {each.before}, now {each.after}" for each in changed]
                yield from _listed("Untested" if " " in kind else kind.capitalize(), lines)

    def _against_the_baseline(self, standing: Standing) -> Iterator[Fact]:
        counts = f"{len(standing.known):,} known, {len(standing.new):,} new, {len(standing.worse):,} worse"
        counts += f", {len(standing.passing):,} now passing"
        advice = "; --update-baseline takes those out" if standing.passing else ""
        yield (
            "Baseline",
            f"{code(standing.path)}: {counts}{'; rewritten' if self.baseline_rewritten else advice}",
        )
        if standing.unseen and not self.baseline_rewritten:
            yield "Baseline", _unseen_advice(standing.unseen)
            lines = [
                f"{code(form.form)}: {form.verdict} in {code(_newest_failure(form))}"
                for form in standing.unseen
            ]
            yield from _listed("Added", lines)
        yield from _listed("New", [f"{code(form.form)}: {form.verdict}" for form in standing.new])
        worse = [
            f"{code(form.form)}: {form.verdict}, and line {e.line} knows {e.verdict}"
            for form, e in standing.worse
        ]
        yield from _listed("Worse", worse)
        yield from _listed(
            "Passes", [f"{code(form.form)} (line {entry.line})" for form, entry in standing.passing]
        )
        yield from _listed(
            "No match", [f"{code(e.pattern)} (line {e.line}) is no form" for e in standing.unmatched]
        )


def _unseen_advice(unseen: Sequence[FormResult]) -> str:
    return (
        f"probes or checks that were added after the baseline was written find failures in {contents(unseen)}. "
        "They do not fail the run. To accept them, run the whole suite with --update-baseline"
    )


def _newest_failure(form: FormResult) -> str:
    return max((each for each in form.findings if each.failed), key=lambda each: each.edition).probe


def _why_lacking(form: FormResult, architecture: str) -> str:
    contradicted = form.agreement.get(architecture) is Agreement.CONTRADICTED
    return "contradicted" if contradicted else "not fully recorded"


def _identity(identity: Identity) -> str:
    facts = [code(f"{key.replace('_', ' ')} {value}") for key, value in identity.details.items()]
    facts += [f"sha256 {code(identity.digest[:12])}"] if identity.digest else []
    return code(identity.name) + (f" ({'; '.join(facts)})" if facts else "")


def _filter(settings: Mapping[str, Any]) -> str:
    given = {option: value for key, option in _FILTERS.items() if (value := settings.get(key))}
    lists = {option: value if isinstance(value, list | tuple) else [value] for option, value in given.items()}
    return " ".join(option + " ".join(map(str, values)) for option, values in lists.items())


def _yardstick(results: Results) -> object:
    options = [results.settings.get(key) for key in ("strict", "retarget", "against")]
    return [pack.get("checksum") for pack in results.packs], options, results.architecture


def _evidence(results: Iterable[FormResult]) -> str:
    by_label: dict[str, list[FormResult]] = defaultdict(list)
    for each in results:
        by_label[each.evidence].append(each)
    commonest_first = sorted(by_label.items(), key=lambda pair: -len(pair[1]))
    return "; ".join(f"{contents(members)}: {code(label)}" for label, members in commonest_first)


def _listed(label: str, entries: list[str]) -> Iterator[Fact]:
    yield from ((label, entry) for entry in entries[:_LISTED])
    if len(entries) > _LISTED:
        yield label, f"and {len(entries) - _LISTED:,} more"
