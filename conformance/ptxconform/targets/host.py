"""What targets that run on the host's memory have in common."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 256
_SLACK = 4096
"""Room after a buffer, so that a short overrun spoils nothing of the next launch."""

_REFUSAL = re.compile(
    r"syntax error|pars(e|er|ing) (error|fail)|(failed|unable) to parse|(cannot|could not) parse"
    r"|un(implemented|supported)|not (yet )?(implemented|supported)|no support for"
    r"|(unknown|unrecogni[sz]ed|invalid) (ptx )?(instruction|opcode|modifier|directive|target|type)",
    re.IGNORECASE,
)


def refusal(message: str) -> str:
    """The last line in which a target says that it lacks something, and not that it broke; or ""."""
    return next((line.strip() for line in reversed(message.splitlines()) if _REFUSAL.search(line)), "")


def aligned(data: bytes) -> NDArray[np.uint8]:
    memory = np.zeros(len(data) + _ALIGNMENT + _SLACK, np.uint8)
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
