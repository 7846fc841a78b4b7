"""The process's own memory as global memory, for callers that pass host addresses with no sizes."""

import ctypes
import fcntl
import os
import struct
from bisect import bisect_right
from pathlib import Path

from ptxemu.machine.memory import FIRST_ADDRESS, GlobalMemory, Region

_MAPS = Path("/proc/self/maps")

_PROCMAP_QUERY = 0xC0686611
_QUERY = struct.Struct("3Q80x")  # its own size, the permissions wanted, the address
_ANSWER = struct.Struct("24x3Q56x")  # the mapping's start, end and permissions
_READABLE, _WRITABLE = 1, 2
_MS_ASYNC = 1


def _region(start: int, end: int, *, writable: bool) -> Region:
    return Region(start=start, size=end - start, host=start, name="host memory", writable=writable)


class QueriedMappings:
    """Asks Linux about the one address. This needs version 6.11, and raises OSError before that."""

    def __init__(self) -> None:
        self._maps = _MAPS.open("rb", buffering=0)

    def find(self, address: int) -> Region | None:
        try:
            answer = fcntl.ioctl(self._maps, _PROCMAP_QUERY, _QUERY.pack(_QUERY.size, _READABLE, address))
        except FileNotFoundError:
            return None
        start, end, permissions = _ANSWER.unpack(answer)
        return _region(start, end, writable=bool(permissions & _WRITABLE))

    def close(self) -> None:
        self._maps.close()


class ListedMappings:
    """Keeps the list of mappings, which is slow to read, and checks a region each time before giving it out.

    It must be writable, still be wholly mapped, and the process must have as many mapped and as many writable
    pages as when the list was read. Otherwise the list is read again.
    """

    def __init__(self) -> None:
        self._statm = Path("/proc/self/statm").open("rb", buffering=0)  # noqa: SIM115
        self._msync = ctypes.CDLL(None).msync
        self._msync.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
        self._regions: list[Region] = []
        self._starts: list[int] = []
        self._totals: list[bytes] = []

    def find(self, address: int) -> Region | None:
        totals = os.pread(self._statm.fileno(), 256, 0).split()[::5]  # the columns `size` and `data`
        region = self._listed(address) if totals == self._totals else None
        if region and region.writable and self._msync(region.start, region.size, _MS_ASYNC) == 0:
            return region
        self._totals = totals
        self._read()
        return self._listed(address)

    def close(self) -> None:
        self._statm.close()

    def _listed(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address)
        region = self._regions[index - 1] if index else None
        return region if region and address < region.start + region.size else None

    def _read(self) -> None:
        self._regions = []
        for line in _MAPS.read_bytes().split(b"\n")[:-1]:
            span, permissions, _ = line.split(b" ", 2)
            if permissions.startswith(b"r"):
                start, end = (int(bound, 16) for bound in span.split(b"-"))
                self._regions.append(_region(start, end, writable=b"w" in permissions))
        self._starts = [region.start for region in self._regions]


class HostMemory(GlobalMemory):
    """Each readable mapping is a region at its own address. A module's variables are allocated above them."""

    def __init__(self) -> None:
        super().__init__()
        self._mappings: QueriedMappings | ListedMappings = QueriedMappings()

    def reopen(self) -> None:
        """For the child of a fork, whose open files still describe the parent."""
        self._mappings.close()
        self._mappings = QueriedMappings()

    def region_at(self, address: int) -> Region | None:
        if address >= FIRST_ADDRESS:
            return super().region_at(address)
        try:
            return self._mappings.find(address)
        except OSError:
            self._mappings.close()
            self._mappings = ListedMappings()
            return self._mappings.find(address)

    def explain(self, address: int) -> tuple[str, str]:
        kind, place = super().explain(address)
        if kind == "null pointer" or address >= FIRST_ADDRESS:
            return kind, place
        region = self.region_at(address)
        state = "unmapped" if not region else "writable" if region.writable else "read-only"
        return "out of bounds", f"{address:#x}, which is {state} host memory"
