"""The names of targets on the command line, and how each is opened."""

import importlib
import re
from dataclasses import dataclass
from typing import Self

from ptxconform.errors import SuiteError
from ptxconform.targets.base import Target

_SPELLINGS = {
    "emulator": "",
    "cuda": r"(:[0-9]{1,4})?",
    "libcuda": ":.+",
    "ptx-run": ":.+",
    "python": r":.+:[\w.]+",
}


@dataclass(frozen=True)
class Spec:
    kind: str
    argument: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, argument = text.partition(":")
        if kind not in _SPELLINGS or not re.fullmatch(_SPELLINGS[kind], text.removeprefix(kind)):
            raise SuiteError(
                f"{text!r} is not a target; there are emulator, cuda[:N], libcuda:PATH, ptx-run:PATH "
                "and python:MODULE:CALLABLE"
            )
        return cls(kind, argument)

    def __str__(self) -> str:
        return f"{self.kind}:{self.argument}" if self.argument else self.kind

    def open(self) -> Target:
        """Loads the target into this process, which then shares its fate."""
        if self.kind == "emulator":
            from ptxconform.targets.emulator import Emulator

            return Emulator()
        if self.kind == "python":
            from ptxconform.targets.python import import_callable

            return import_callable(*self.argument.rsplit(":", 1))
        if self.kind == "ptx-run":
            from ptxconform.targets.ptx_run import PtxRun

            return PtxRun(self.argument)
        open_cuda = importlib.import_module("ptxconform.targets.cuda").open_cuda
        target: Target = (
            open_cuda(int(self.argument or 0), None) if self.kind == "cuda" else open_cuda(0, self.argument)
        )
        return target
