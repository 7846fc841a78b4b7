"""The arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from ptxconform.running.selection import Selection

Patterns = Annotated[
    list[str] | None,
    Argument(metavar="PATTERN", help="Forms, opcodes or globs: min.f16, cvt, 'fma.*.f32'."),
]
Families = Annotated[
    list[str] | None, Option("--family", metavar="NAME", help="Only this family: half. Repeatable.")
]
Types = Annotated[
    list[str] | None, Option("--type", metavar="TYPE", help="Only forms with this type: f16. Repeatable.")
]
Target = Annotated[
    str,
    Option(
        "--target",
        metavar="TARGET",
        help="emulator, cuda[:N], libcuda:PATH, ptx-run:PATH or python:MODULE:CALLABLE.",
    ),
]
Against = Annotated[
    str | None, Option("--against", metavar="TARGET", help="Take the answers from this target.")
]
Vectors = Annotated[
    list[Path] | None,
    Option(
        "--vectors",
        metavar="PATH",
        help="A pack, a file of cases or a folder of them, in place of the bundled vectors. Repeatable.",
    ),
]
Strict = Annotated[bool, Option("--strict", help="Fail 'allowed' too, where the card's bits are known.")]
Retarget = Annotated[
    str | None,
    Option("--retarget", metavar="ARCH", help="Rewrite .target, and judge only the forms that ARCH has."),
]
Arch = Annotated[
    str | None,
    Option(
        "--arch",
        metavar="ARCH",
        help="Judge the target as sm_86 or sm_90. A CUDA device may be treated as any.",
    ),
]
RequireEvidence = Annotated[
    str | None,
    Option("--require-evidence", metavar="ARCH", help="Fail where a form has no recording from ARCH."),
]
Timeout = Annotated[float, Option("--timeout", metavar="SECONDS", help="The limit for one launch.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", min=1, help="Processes to use. Default: one a core.")
]
Json = Annotated[
    Path | None, Option("--json", metavar="FILE", help="Write the results as JSON; - is standard output.")
]


def selection(patterns: Patterns, families: Families, types: Types) -> "Selection":
    from ptxconform.running.selection import Selection

    return Selection(tuple(patterns or ()), tuple(families or ()), tuple(types or ()))
