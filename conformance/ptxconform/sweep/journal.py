"""Remembers which chunks have passed, so that a sweep that was killed can try the others first.

It never stands in for a run of a chunk. Nothing can show that a target is the same as it was, since it may
depend on any library, file or variable.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from ptxconform.model.results import Verdict

_VERSION = 1


class Journal:
    """A file in the user's cache, with a line a chunk. If it is damaged or read-only, that costs only time."""

    def __init__(self, *question: object) -> None:
        """`question` tells one command from another."""
        home = os.path.expanduser("~")  # noqa: PTH111  Path's raises where there is no home
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path(home, ".cache"))
        name = hashlib.sha256(ascii((_VERSION, question)).encode()).hexdigest()[:24]
        self._path = cache / "ptxconform" / "sweeps" / name
        self._lines: set[bytes] = set()
        with suppress(OSError):
            self._lines = set(self._path.read_bytes().splitlines())

    def had_passed(self, key: str, chunk: range) -> bool:
        """Before this command started."""
        return any(_line(key, chunk, verdict) in self._lines for verdict in (Verdict.EXACT, Verdict.ALLOWED))

    def add(self, key: str, chunk: range, verdict: Verdict) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                # The break comes first, so that a line cut short by a kill spoils no other.
                file.write(b"\n" + _line(key, chunk, verdict))

    def discard(self) -> None:
        self._lines.clear()
        with suppress(OSError):
            self._path.unlink()


def _line(key: str, chunk: range, verdict: Verdict) -> bytes:
    return f"{key} {chunk.start} {chunk.stop} {verdict}".encode()
