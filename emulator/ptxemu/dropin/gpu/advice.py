"""What a program has said about pages of managed memory. It can be asked for again, but the pages never move."""

import mmap
from collections import defaultdict
from typing import TypeVar

from ptxemu.dropin.gpu.locations import NOWHERE, Location, Place
from ptxemu.dropin.gpu.status import require

_READ_MOSTLY, _NOT_READ_MOSTLY, _PREFER, _PREFER_NONE, _ACCESSED_BY, _NOT_ACCESSED_BY = range(1, 7)
Value = TypeVar("Value")


def takes_location(advice: int) -> bool:
    """For other values of CUmem_advise, it is ignored."""
    return advice in (_PREFER, _ACCESSED_BY, _NOT_ACCESSED_BY)


class Advice:
    """Of one allocation. Each list has a value for each page."""

    def __init__(self, size: int) -> None:
        pages = -(-size // mmap.PAGESIZE)
        self.read_mostly = [False] * pages
        self.preferred = [NOWHERE] * pages
        self.prefetched = [NOWHERE] * pages
        self.accessed_by: dict[int, list[bool]] = defaultdict(lambda: [False] * pages)


class Pages:
    """Those that a range of bytes touches. A question has an answer only if they all agree."""

    def __init__(self, advice: Advice, offset: int, size: int) -> None:
        self._advice = advice
        self._span = slice(offset // mmap.PAGESIZE, (offset + size - 1) // mmap.PAGESIZE + 1)

    def advise(self, advice: int, location: Location) -> None:
        require(takes_location(advice) == (location != NOWHERE))
        if advice in (_READ_MOSTLY, _NOT_READ_MOSTLY):
            self._set(self._advice.read_mostly, advice == _READ_MOSTLY)
        elif advice in (_PREFER, _PREFER_NONE):
            self._set(self._advice.preferred, location)
        else:
            require(advice in (_ACCESSED_BY, _NOT_ACCESSED_BY) and location.place != Place.HOST_NODE)
            self._set(self._advice.accessed_by[location.ordinal], advice == _ACCESSED_BY)

    def prefetch(self, location: Location) -> None:
        self._set(self._advice.prefetched, location)

    @property
    def read_mostly(self) -> bool:
        return all(self._advice.read_mostly[self._span])

    @property
    def preferred(self) -> Location:
        return self._common(self._advice.preferred)

    @property
    def prefetched(self) -> Location:
        return self._common(self._advice.prefetched)

    @property
    def accessed_by(self) -> list[int]:
        return sorted(
            ordinal for ordinal, pages in self._advice.accessed_by.items() if all(pages[self._span])
        )

    def _set(self, pages: list[Value], value: Value) -> None:
        pages[self._span] = [value] * (self._span.stop - self._span.start)

    def _common(self, pages: list[Location]) -> Location:
        first, *others = set(pages[self._span])
        return NOWHERE if others else first
