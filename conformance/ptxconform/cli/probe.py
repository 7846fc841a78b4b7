from pathlib import Path
from typing import Annotated

import typer

from ptxconform.cli import options
from ptxconform.errors import SuiteError


def command(
    patterns: options.Patterns = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. Without it, the PTX is printed.")
    ] = None,
    family: options.Families = None,
    type: options.Types = None,
    vectors: options.Vectors = None,
) -> None:
    """Write probes and their vectors as plain files.

    Each probe gives NAME.ptx, NAME.json (the launch, the layout of the buffers and what else is allowed),
    NAME.input.bin, and the output buffer before and after: NAME.initial.bin and NAME.expected.bin.

    \b
    Examples:
      ptxconform probe min.f16
      ptxconform probe 'cvt.*' --type bf16 --out probes
    """
    from ptxconform.evidence.goldens import Goldens
    from ptxconform.packs.sources import open_sources
    from ptxconform.packtools.export import export, file_stem
    from ptxconform.report.terminal import say, with_progress
    from ptxconform.report.text import counted, printable

    selection = options.selection(patterns, family, type)
    if not selection:
        raise SuiteError("name the forms to write; '*' is all of them")
    goldens = Goldens(open_sources(vectors or ()))
    headings = selection.choose(goldens.headings)
    stems: set[str] = set()
    for heading in with_progress(headings, len(headings), "Writing") if out else headings:
        for vector in goldens.of(heading.form).vectors:
            if out:
                export(vector, out, file_stem(vector.probe.name, stems))
            else:
                print(printable(vector.probe.ptx.replace("\r\n", "\n")))
    if out:
        say(f"{out}: {counted(len(stems), 'probe')} of {counted(len(headings), 'form')}")
