"""What targets that run on the host's memory have in common."""

import hashlib
import re
import signal
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ptxconform.model.probe import Launch
from ptxconform.targets import guards

_ALIGNMENT = 256

_REFUSAL = re.compile(
    r"syntax error|pars(e|er|ing) (error|fail)|(failed|unable) to parse|(cannot|could not) parse"
    r"|un(implemented|supported)|not (yet )?(implemented|supported)|no support for"
    r"|(unknown|unrecogni[sz]ed|invalid) (ptx )?(instruction|opcode|modifier|directive|target|type)",
    re.IGNORECASE,
)


def refusal(message: str) -> str:
    """The last line in which a target says that it lacks something, and not that it broke; or ""."""
    return next((line.strip() for line in reversed(message.splitlines()) if _REFUSAL.search(line)), "")


def ending(status: int) -> str:
    """How a process ended, from its exit status or minus the signal that killed it."""
    names = {-number.value: number.name for number in signal.Signals}
    return f"killed by {names[status]}" if status in names else f"exit status {status}"


class Buffers:
    """A launch's input and output, aligned and guarded."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._guarded = [_aligned(data) for data in guards.guarded(launch)]
        self.arrays = [each[guards.GUARD_BYTES : -guards.GUARD_BYTES] for each in self._guarded]

    def output(self) -> bytes:
        return guards.output_of(self._launch, *(each.tobytes() for each in self._guarded))


def _aligned(data: bytes) -> NDArray[np.uint8]:
    memory = np.empty(len(data) + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    buffer = memory[start : start + len(data)]
    buffer[:] = np.frombuffer(data, np.uint8)
    return buffer


def digest(files: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one after another."""
    total = hashlib.sha256()
    for path in files:
        total.update(path.read_bytes())
    return total.hexdigest()
