from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ptxconform.cli import options

PackPath = Annotated[Path, typer.Argument(metavar="PACK")]


def command(
    first: PackPath,
    second: PackPath,
    patterns: options.Patterns = None,
    family: options.Families = None,
    type: options.Types = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=0, help="List at most N probes for each kind of difference.")
    ] = 20,
) -> None:
    """Show where two packs differ.

    The exit status is 1 if any probe differs or is in one pack only. Values that vary by card or by run
    are left out.

    \b
    Examples:
      ptxconform diff vectors/computed rtx3090.zip
      ptxconform diff old new --family half
    """
    from ptxconform.packs.reader import Pack
    from ptxconform.packtools.diff import Change, diff
    from ptxconform.report.terminal import say, with_progress
    from ptxconform.report.text import counted, example_lines

    ours, theirs = Pack(first), Pack(second)
    headings = options.selection(patterns, family, type).choose(ours.headings | theirs.headings)
    forms = with_progress([heading.form for heading in headings], len(headings), "Comparing")
    counts: Counter[Change] = Counter()
    for found in list(diff(ours, theirs, forms)):
        counts[found.change] += 1
        if found.change is not Change.SAME and counts[found.change] <= limit:
            say(
                (found.probe, "bold"),
                f": {found.change}",
                f" ({counted(found.values, 'value')})" * bool(found.values),
            )
            for line in example_lines(found.example, "first", "second") if found.example else ():
                say(f"  {line}")
    for label, pack in (("First ", ours), ("Second", theirs)):
        say((label, "bold"), f"  {pack.name} ({pack.provenance.evidence})")
    for name in sorted({*ours.attachments(), *theirs.attachments()}):
        if ours.attachment(name) != theirs.attachment(name):
            say(f"The attachment {name} differs.")
    say(", ".join(f"{counted(counts[change], 'probe')} {change}" for change in Change if counts[change]))
    raise typer.Exit(0 if counts.keys() == {Change.SAME} else 1)
