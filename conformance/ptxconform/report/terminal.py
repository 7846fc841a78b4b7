"""Progress, failures and the summary of a run, for a terminal or a pipe."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ptxconform.model.results import FormResult, Verdict
from ptxconform.model.vector import BESIDE_THE_FORMS
from ptxconform.report.evidence import OBSERVATIONS
from ptxconform.report.text import counted, failure, plain, printable

if TYPE_CHECKING:
    from ptxconform.report.coverage import Coverage
    from ptxconform.report.model import Report

Item = TypeVar("Item")

_STYLES = {Verdict.EXACT: "green", Verdict.ALLOWED: "cyan", Verdict.NOT_TESTABLE: "dim"}
_COLUMNS = ("forms", "with a probe", "passing", "failing", "not testable", "limited passes")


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


def show_failures(report: "Report", limit: int) -> None:
    """One form of each cause comes before a second of any."""
    turn = {
        form.form: (position, rank)
        for rank, cause in enumerate(report.causes)
        for position, form in enumerate(cause.forms)
    }
    failures = sorted(report.news, key=lambda form: turn[form.form])
    for form in failures[:limit]:
        verdict = "allowed, but not under --strict" if form.verdict is Verdict.ALLOWED else form.verdict
        say((f"{form.form}: {verdict}", "bold red"))
        say(textwrap.indent(failure(form), "  ") + "\n")
    if len(failures) > limit:
        more = counted(len(failures) - limit, "more failure")
        say(f"To see {more}, raise --max-failures or write a report with --html.\n")


def show_causes(report: "Report", limit: int) -> None:
    """Where a baseline knows every failure of a cause, the cause is no news."""
    news = {form.form for form in report.news}
    causes = [cause for cause in report.causes if any(form.form in news for form in cause.forms)]
    if not causes or not limit:
        return
    say(("Failures  Likely cause, in the order to fix them, and [its name]", "bold"))
    for cause in causes[:limit]:
        say(
            (f"{len(cause.forms):>8,}  ", "red"),
            cause.title,
            *((f"; {each}", "dim") for each in cause.remarks),
            (f"  [{cause.name}]", "cyan"),
        )
    if len(causes) > limit:
        say(f"{'':10}and {counted(len(causes) - limit, 'more cause')}")
    if report.results.settings.get("rerun_failed") and not report.results_file:
        say()  # Saving these few results would replace the file that the user is working through.
        return
    say(f"\nYou can run the forms of one cause again by its name. {plain(report.before_a_rerun)}".rstrip())
    say(f"  {report.rerun(causes[0])}\n")


def show_coverage(coverage: "Coverage", opcodes: bool) -> None:
    rows = []
    for family, tally in coverage.rows().items():
        rows.append((family, tally, "bold"))
        if opcodes:
            rows += [(f"  {opcode}", each, "") for opcode, each in coverage.opcodes.get(family, {}).items()]
    width = max(len(name) for name, _, _ in rows)
    say((" " * width + "".join(f"  {column:>6}" for column in _COLUMNS) + "  evidence", "bold"))
    for name, tally, style in rows:
        counts = [tally.forms, tally.probed, tally.passing, tally.failing, tally.not_testable]
        counts.append(sum(tally.observations[each] for each in OBSERVATIONS))
        cells = (f"  {count:>{max(6, len(column))},}" for count, column in zip(counts, _COLUMNS, strict=True))
        evidence = "; ".join(f"{count:,} {label}" for label, count in tally.evidence.most_common())
        colour = "red" if tally.failing else "green" if tally.passing == tally.forms else "yellow"
        say((name.ljust(width), style), ("".join(cells), colour), f"  {evidence}".rstrip())
    say()
    if any(coverage.total.observations[each] for each in OBSERVATIONS):
        say("A pass is limited where the suite cannot check the form's effect: see Limits, below.")
    say(f"{coverage.headline()}\n")


def show_summary(report: "Report", brief: bool = False) -> None:
    """In brief, it leaves out the detail that would be the same for any target."""
    _paragraphs(report.setting(brief))
    for label, members in (
        ("Verdicts", report.results.forms_alone),
        *(
            (family.title(), [each for each in report.results.forms if each.family == family])
            for family in BESIDE_THE_FORMS
        ),
    ):
        verdicts = Counter(member.verdict for member in members)
        if brief and label != "Verdicts" and all(member.passed for member in members):
            continue
        if tally := [(f"{verdicts[each]:,} {each}", _style(each)) for each in Verdict if verdicts[each]]:
            say((f"{label:<10}", "bold"), *[piece for count in tally for piece in (", ", count)][1:])
    _paragraphs(report.testability())
    _paragraphs(report.evidence(brief))
    _facts(report.since())
    _facts(report.warnings(), "yellow")
    status, outcome = report.outcome()
    say((f"{status:<10}", "bold red" if report.exit_status else "bold green"), outcome)


def _style(verdict: Verdict) -> str:
    return _STYLES.get(verdict, "red")


def _paragraphs(facts: Iterable[tuple[str, str]]) -> None:
    """Lines with one label have it once."""
    for label, group in groupby(facts, key=lambda fact: fact[0]):
        _facts(("" if position else label, text) for position, (_, text) in enumerate(group))


def _facts(facts: Iterable[tuple[str, str]], style: str = "") -> None:
    for label, text in facts:
        say((f"{label:<9} ", "bold"), (plain(text), style))
