"""How checking and tracing watch the NumPy engine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ptxemu.numeric.arrays import Array

if TYPE_CHECKING:
    from ptxemu.machine.threads import Threads


class Access(NamedTuple):
    """One that is known to be legal. Its space is never generic."""

    threads: Threads
    space: str
    addresses: Array
    size: int
    writing: bool


class Observer:
    """Watches one batch. It changes nothing, but may raise a fault."""

    def guarding(self, threads: Threads, guard: Array) -> None:
        """These threads have read their instruction's guard."""

    @contextmanager
    def executing(self, parts: Sequence[Threads]) -> Iterator[None]:
        """Encloses an instruction. There are several parts only where lanes meet from different places."""
        yield

    def accessing(self, access: Access) -> None:
        """The instruction in hand is about to touch memory."""

    def arrived(self, barrier: tuple[int, int], numbers: Array) -> None:
        """A warp has arrived at a barrier, which is named by its block and its number."""

    def released(self, barrier: tuple[int, int], numbers: Array) -> None:
        """The barrier has opened for these threads, and given them their results."""


@contextmanager
def observed(parts: Sequence[Threads]) -> Iterator[None]:
    with ExitStack() as observers:
        for observer in parts[0].batch.observers:
            observers.enter_context(observer.executing(parts))
        yield
