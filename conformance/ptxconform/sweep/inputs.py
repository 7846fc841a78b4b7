"""Numbers a form's inputs. A kernel turns a number into operands, and NumPy does the same to show them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ptxconform.model.table import Field
from ptxconform.probes.tools import registers
from ptxconform.probes.tools.kernel import seeded

Numbers = NDArray[np.uint32]

RUN = 1024
"""One thread takes this many consecutive inputs."""
TABLE_OFFSET = 8
"""Where a sample's table starts in the input buffer, after the number of the first run."""

_MIXING = ((0x9E3779B1, 15), (0x85EBCA77, 13))
_REGION_BITS = 9
_EDGE_COPIES = 4


class Inputs(Protocol):
    count: int
    table: bytes
    widths: dict[str, int]
    """The registers that the statements need, besides the sources, %run, %number, %word and %spare."""
    before_run: list[str]
    before_input: list[str]

    def operands(self, numbers: Numbers) -> dict[str, NDArray[np.uint64]]: ...


def mix(register: str) -> list[str]:
    """Scrambles a 32-bit register, one to one."""
    return [
        line
        for factor, shift in _MIXING
        for line in (
            f"mul.lo.u32 {register}, {register}, {factor:#x};",
            f"shr.u32 %spare, {register}, {shift};",
            f"xor.b32 {register}, {register}, %spare;",
        )
    ]


def _mixed(numbers: Numbers) -> Numbers:
    for factor, shift in _MIXING:
        numbers = numbers * np.uint32(factor)
        numbers ^= numbers >> np.uint32(shift)
    return numbers


def _assign(source: Field, words: Sequence[str]) -> list[str]:
    name, width = f"%{source.name}", registers.width(source)
    if width == 1:
        return [f"and.b32 %spare, {words[0]}, 1;", f"setp.ne.b32 {name}, %spare, 0;"]
    if width == 64:
        return [f"mov.b64 {name}, {{{', '.join(words)}}};"]
    return [f"{'mov.b32' if width == 32 else 'cvt.u16.u32'} {name}, {words[0]};"]


class Every:
    """An input's number is its sources' bits side by side, the first source highest."""

    table = b""

    def __init__(self, sources: Sequence[Field]) -> None:
        shift = sum(map(registers.width, sources))
        self.count = 1 << shift
        self.widths: dict[str, int] = {}
        self.before_run: list[str] = []
        self.before_input: list[str] = []
        self._shifts: dict[Field, int] = {}
        for source in sources:
            shift = self._shifts[source] = shift - registers.width(source)
            lines = self.before_run if 1 << shift >= RUN else self.before_input
            lines += [f"shr.u32 %word, %number, {shift};"] if shift else []
            lines += _assign(source, ["%word" if shift else "%number"])

    def operands(self, numbers: Numbers) -> dict[str, NDArray[np.uint64]]:
        return {
            source.name: (numbers >> shift).astype(np.uint64) % (1 << registers.width(source))
            for source, shift in self._shifts.items()
        }


class Sample:
    """Uniform bits are nearly all huge numbers, so each run draws each source from a region of its own.

    A region is a value, often an edge, and a mask of the bits that vary from input to input.
    """

    def __init__(self, sources: Sequence[Field], count: int, seed: int) -> None:
        self.count, self._sources = count + -count % RUN, sources
        self._regions = np.array([_regions(source, seed) for source in sources], "<u8")
        self.table = self._regions.tobytes()
        rng = seeded("sweep", seed)
        self._salts = [[rng.getrandbits(32) for _ in range(3)] for _ in sources]
        self.widths = {"region": 64, "low": 32, "high": 32}
        self.before_run: list[str] = []
        self.before_input: list[str] = []
        for index, source in enumerate(sources):
            self._emit(source, TABLE_OFFSET + index * self._regions[0].nbytes, self._salts[index])

    def _emit(self, source: Field, table: int, salts: list[int]) -> None:
        self.before_run += [
            f"xor.b32 %word, %run, {salts[0]:#x};",
            *mix("%word"),
            f"shr.u32 %word, %word, {32 - _REGION_BITS};",
            "mul.wide.u32 %region, %word, 16;",
            "add.s64 %region, %region, %in;",
        ]
        halves = ["low", "high"][: 1 + (source.size == 8)]
        for place, half in enumerate(halves):
            value, mask = f"{source.name}_{half}", f"{source.name}_{half}_mask"
            self.widths |= {value: 32, mask: 32}
            self.before_run += [
                f"ld.global.b32 %{value}, [%region+{table + 4 * place}];",
                f"ld.global.b32 %{mask}, [%region+{table + 4 * place + 8}];",
            ]
            self.before_input += [
                f"xor.b32 %{half}, %number, {salts[1 + place]:#x};",
                *mix(f"%{half}"),
                f"and.b32 %{half}, %{half}, %{mask};",
                f"xor.b32 %{half}, %{half}, %{value};",
            ]
        self.before_input += _assign(source, [f"%{half}" for half in halves])

    def operands(self, numbers: Numbers) -> dict[str, NDArray[np.uint64]]:
        operands = {}
        for source, regions, salts in zip(self._sources, self._regions, self._salts, strict=True):
            value, mask = regions[_mixed(numbers // RUN ^ np.uint32(salts[0])) >> 32 - _REGION_BITS].T
            low, high = (_mixed(numbers ^ np.uint32(salt)).astype(np.uint64) for salt in salts[1:])
            operands[source.name] = value ^ (high << 32 | low) & mask
        return operands


def _regions(source: Field, seed: int) -> list[tuple[int, int]]:
    rng, bits = seeded("regions", source.name, seed), registers.width(source) // source.count

    def mask() -> int:
        """All bits, the lowest few, or a stretch in the middle."""
        low, high = sorted(rng.randrange(bits + 1) for _ in range(2))
        low, high = rng.choice(((0, bits), (0, low), (0, high), (low, high)))
        return (1 << high) - (1 << low)

    # A mask would nearly always spoil a zero or an infinity, so the edges are also regions of their own.
    in_each_element = sum(1 << bits * place for place in range(source.count))
    edges = [(edge * in_each_element, 0) for edge in registers.edges(source.type, bits)] * _EDGE_COPIES
    return edges + [
        (registers.draw(rng, source), sum(mask() << bits * place for place in range(source.count)))
        for _ in range(len(edges), 1 << _REGION_BITS)
    ]
