"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ptxconform import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from ptxconform.running.runner import Settings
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
        help="emulator, cuda[:N], libcuda:PATH, ptx-run:PATH, python:MODULE:CALLABLE or exec:COMMAND.",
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


@dataclass(frozen=True)
class Comparing:
    """The options of every command that holds a target against answers."""

    patterns: Patterns = None
    family: Families = None
    type: Types = None
    target: Target = "emulator"
    against: Against = None
    retarget: Retarget = None
    arch: Arch = None
    timeout: Timeout = DEFAULT_TIMEOUT

    @property
    def selection(self) -> "Selection":
        return selection(self.patterns, self.family, self.type)

    def settings(self, **more: Any) -> "Settings":
        from ptxconform.running.runner import Settings

        return Settings(
            self.target, self.against, retarget=self.retarget, arch=self.arch, timeout=self.timeout, **more
        )


def spread(function: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's first parameter, a dataclass, into an option for each of its fields."""
    first, *own = inspect.signature(function).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    def command(**given: Any) -> None:
        function(first.annotation(**{name: given.pop(name) for name in shared}), **given)

    command.__doc__ = function.__doc__
    vars(command)["__signature__"] = inspect.Signature([*shared.values(), *own])
    return command
