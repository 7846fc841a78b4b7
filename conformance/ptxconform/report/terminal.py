"""Progress, failures and the summary of a run, for a terminal or a pipe."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ptxconform.model.probe import Observation
from ptxconform.report.text import counted, failure, printable
from ptxconform.results import FormResult, Results, Verdict

Item = TypeVar("Item")

_STYLES = {Verdict.EXACT: "green", Verdict.ALLOWED: "cyan", Verdict.NOT_TESTABLE: "dim"}
_LISTED = 10
OBSERVATIONS = {
    Observation.RUNS: "runs, effect not observable",
    Observation.MODELLED: "modelled, unverified",
}


def say(*pieces: str | tuple[str, str], stderr: bool = False) -> None:
    """Prints one line of text, or of (text, style) pairs. Nothing in it is read as markup."""
    styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
    line = Text.assemble(*((printable(text), style) for text, style in styled))
    Console(stderr=stderr, soft_wrap=True).print(line)


def with_progress(items: Iterable[Item], total: int, title: str) -> Iterator[Item]:
    """A bar on standard error, if that is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield from items
        return
    columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as progress:
        yield from progress.track(items, total)


def show_forms(forms: Iterable[FormResult]) -> None:
    for form in forms:
        remark = form.message.partition("\n")[0]
        say((f"{form.verdict:<13}", _style(form.verdict)), form.form, (f"  {remark}" * bool(remark), "dim"))
    say()


def show_failures(results: Results, limit: int) -> None:
    failures = results.failures
    for form in _varied(failures)[:limit]:
        verdict = "allowed, but not under --strict" if form.verdict is Verdict.ALLOWED else form.verdict
        say((f"{form.form}: {verdict}", "bold red"))
        say(textwrap.indent(failure(form), "  ") + "\n")
    if len(failures) > limit:
        say(f"{counted(len(failures) - limit, 'more failing form')}: see --max-failures and --json.\n")


def show_setting(results: Results) -> None:
    for label, identity in (("Target", results.target), ("Against", results.against)):
        if identity:
            facts = [f"{key.replace('_', ' ')} {value}" for key, value in identity.details.items()]
            facts += [f"sha256 {identity.digest[:12]}"] if identity.digest else []
            _line(label, identity.name + (f" ({', '.join(facts)})" if facts else ""))
    if retarget := results.settings.get("retarget"):
        _line("Retarget", f"probes were rewritten for {retarget}")
    for pack in results.packs:
        facts = [pack[key] for key in ("evidence", "device", "date") if pack.get(key)]
        _line("Probes" if results.against else "Vectors", f"{pack['name']} ({', '.join(facts)})")


def show_summary(results: Results) -> None:
    forms = results.forms
    verdicts = Counter(form.verdict for form in forms)
    tally = [(f"{verdicts[each]:,} {each}", _style(each)) for each in Verdict if verdicts[each]]
    _line("Verdicts", *[piece for count in tally for piece in (", ", count)][1:])
    _line("Evidence", _tally(form.evidence for form in forms))
    if weak := [OBSERVATIONS[form.observation] for form in forms if form.observation in OBSERVATIONS]:
        _line("Apart", _tally(weak))
    if questions := {question for form in forms for question in form.unsettled}:
        open_forms = counted(sum(bool(form.unsettled) for form in forms), "form")
        _line(
            "Unsettled", f"{counted(len(questions), 'open question')} in {open_forms}; each rival rule passes"
        )
    _list("Conflict", [conflict for form in forms for conflict in form.conflicts])
    required = results.settings.get("require_evidence")
    _list(
        "Missing", [f"{form.form} is not fully recorded on {required}" for form in results.lacking_evidence]
    )
    outcome = f"{sum(form.passed for form in forms):,} of {len(forms):,} forms pass"
    outcome += f", {len(results.failures):,} fail" if results.failures else ""
    outcome += f", {len(results.lacking_evidence):,} lack the evidence" if results.lacking_evidence else ""
    outcome += f" ({counted(sum(form.probes for form in forms), 'probe')})"
    heading, style = [("PASS", "bold green"), ("FAIL", "bold red"), ("NOT RUN", "bold red")][
        results.exit_status
    ]
    say((f"{heading:<10}", style), outcome)


def _varied(failures: Sequence[FormResult]) -> list[FormResult]:
    """Wrong answers first, and one of each opcode before a second of any."""
    seen: Counter[tuple[str, Verdict]] = Counter()

    def turn(form: FormResult) -> tuple[int, bool]:
        seen[form.opcode, form.verdict] += 1
        return seen[form.opcode, form.verdict], form.verdict is not Verdict.WRONG

    return sorted(failures, key=turn)


def _style(verdict: Verdict) -> str:
    return _STYLES.get(verdict, "red")


def _tally(labels: Iterable[str]) -> str:
    return "; ".join(f"{counted(count, 'form')}: {label}" for label, count in Counter(labels).most_common())


def _line(label: str, *pieces: str | tuple[str, str]) -> None:
    say((f"{label:<10}", "bold"), *pieces)


def _list(label: str, entries: list[str]) -> None:
    for entry in entries[:_LISTED]:
        _line(label, (entry, "yellow"))
    if len(entries) > _LISTED:
        _line(label, f"and {len(entries) - _LISTED:,} more")
