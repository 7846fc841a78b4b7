"""Which lane holds which element of a warp's matrix.

A matrix is an array of shape (x, k, warps). For A and the accumulators x is the row; for B it is the column.
In the formulas g is lane / 4 and t is lane % 4, as in the manual.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ptxemu.interface import Threads
from ptxemu.numeric.arrays import UNSIGNED, Array

_LANE = np.arange(32)
_G, _T = divmod(_LANE, 4)


class Fragment:
    """Element i of a lane's registers, counted from the low bits up, is matrix[x[i, lane], k[i, lane]]."""

    def __init__(self, width: int, x: Array, k: Array) -> None:
        self.width = width
        self.x, self.k = np.broadcast_arrays(x, k)
        self.per_register = _per_register(width)
        self.registers = len(self.x) // self.per_register
        self.shape = int(x.max()) + 1, int(k.max()) + 1
        holder = np.empty(self.shape, np.intp)
        holder[self.x, self.k] = np.arange(self.x.size).reshape(self.x.shape)
        element, lane = divmod(holder, 32)
        self._word = element // self.per_register * 32 + lane
        self._shift = (element % self.per_register * width).astype(np.uint32)[..., None]

    def read(self, threads: Threads, registers: Sequence[Array]) -> Array:
        words = np.concatenate([threads.by_warp(register).T for register in registers[: self.registers]])
        matrix: Array = words[self._word]
        return matrix if self.per_register == 1 else (matrix >> self._shift) & ((1 << self.width) - 1)

    def write(self, threads: Threads, matrix: Array) -> list[Array]:
        return [threads.from_warp(word.T) for word in pack(list(matrix[self.x, self.k]), self.width)]


def pack(elements: Sequence[Array], width: int) -> list[Array]:
    """Fills registers with elements of 16 bits or less. Wider ones are registers already."""
    count = _per_register(width)
    registers = [element.astype(UNSIGNED[max(width, 32)]) for element in elements[::count]]
    for e in range(1, count):
        for register, element in zip(registers, elements[e::count], strict=True):
            register |= element.astype(np.uint32) << width * e
    return registers


def _per_register(width: int) -> int:
    return max(32 // width, 1)


def _elements(rows: int, columns: int) -> Array:
    return np.arange(rows * columns // 32)[:, None]


@cache
def mma_factor(width: int, extent: int, depth: int) -> Fragment:
    """A or B of mma. Registers go down x first, and then along k."""
    p, down = _per_register(width), extent // 8
    r, e = divmod(_elements(extent, depth), p)
    return Fragment(width, _G + 8 * (r % down), 4 * p * (r // down) + p * _T + e)


@cache
def wmma_factor(width: int, extent: int, depth: int, on_left: bool) -> Fragment:
    """A or B of wmma, which is two mma side by side. `on_left` is the part that they take as A."""
    p = _per_register(width)
    r, e = divmod(_elements(extent, depth), p)
    if depth == 4 * p:
        down, along = r, 0 * r
    elif on_left:
        down, along = r % 2 + 2 * (r // 4), r // 2 % 2
    else:
        down, along = divmod(r, 2)
    return Fragment(width, _G + 8 * down, 4 * p * along + p * _T + e)


@cache
def accumulator(width: int, rows: int, columns: int) -> Fragment:
    """C or D of mma and wmma."""
    i = _elements(rows, columns)
    u, v, half = _G + 8 * (i // 2 % 2), 2 * _T + i % 2, i // 4
    if columns == 32:
        return Fragment(width, v, u + 16 * half)
    return Fragment(width, u + 16 * half, v) if rows == 32 else Fragment(width, u, v + 8 * half)


# mma.m8n8k4 with f16 is four products, stacked in x. Each belongs to a quad and the quad 16 lanes above it.
_QUAD_PAIR_X = 8 * (_G % 4) + 4 * (_LANE // 16)


@cache
def quad_pair_factor(along_k: bool) -> Fragment:
    i = np.arange(4)[:, None]
    return Fragment(16, _QUAD_PAIR_X + _T, i) if along_k else Fragment(16, _QUAD_PAIR_X + i, _T)


@cache
def quad_pair_accumulator(width: int) -> Fragment:
    i = np.arange(8)[:, None]
    if width == 16:
        return Fragment(16, _QUAD_PAIR_X + _T, i)
    return Fragment(32, _QUAD_PAIR_X + (_LANE & 1) + (i & 2), (i & 4) + (_LANE & 2) + (i & 1))


def sparse_columns(metadata: Array, width: int, depth: int, selector: int) -> Array:
    """The column of each stored element of a sparse A, from each lane's metadata as (32, warps).

    A row is cut into chunks, half of each is stored, and one nibble says which half.
    """
    chunk = {32: 2, 16: 4, 8: 4, 4: 8}[width]
    chunks = depth // chunk
    h, g = divmod(np.arange(16)[:, None], 8)
    j, stored = divmod(np.arange(depth // 2), chunk // 2)
    if width >= 16:
        t, nibble = selector * (chunks // 4) + j // 4, 4 * h + j % 4
    else:
        t, nibble = 2 * selector + h + 2 * (j // 8), j % 8
    # Each pair of bits places a quarter of the chunk: two 4-bit elements, one element, or half a tf32.
    second = 4 * stored // chunk
    quarter = (metadata[4 * g + t % 4] >> (4 * nibble + 2 * second)[..., None]) & 3
    within = stored % 2 if width == 4 else 0
    return np.asarray((chunk * j + within)[:, None] + quarter * chunk // 4)
