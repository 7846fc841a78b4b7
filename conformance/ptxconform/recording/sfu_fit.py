"""Recovers a row of the special function unit from bounds on its values.

A row (C0, C1, C2) has the value C0 + C1 * x + C2 * q(x) at the 17-bit offset x, in units of 2^-40, where q is
the unit's truncated square. Cutting that value to a float hides its low bits, so a result only bounds it.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Row = tuple[int, int, int]

OFFSET_BITS = 17
OFFSETS: Integers = np.arange(1 << OFFSET_BITS, dtype=np.int64)
POINT = 40

_LIGHTEST_PRODUCT = 19
_NARROWEST_WEIGHT = 256
"""Keeps the few results near zero, which hide almost nothing, from outweighing all the others."""
_NEIGHBOURS = sorted(product(range(-4, 5), repeat=2), key=lambda step: abs(step[0]) + abs(step[1]))
_LARGEST_VALUE = 4.0


@dataclass(frozen=True)
class Bounds:
    """The row's value at each offset lies from `low` to `high`, inclusive."""

    offsets: Integers
    low: Integers
    high: Integers

    @classmethod
    def of(cls, results: NDArray[np.uint32]) -> Self:
        """The values whose leading 24 bits are the magnitudes of these f32 results, one for each offset."""
        magnitudes = np.minimum(results & 0x7FFF_FFFF, np.float32(_LARGEST_VALUE).view(np.uint32))
        low, beyond = (
            np.ceil(np.ldexp(bits.view(np.float32).astype(np.float64), POINT)).astype(np.int64)
            for bits in (magnitudes, magnitudes + 1)
        )
        return cls(OFFSETS, low, np.maximum(low, beyond - 1))

    def without_first(self) -> "Bounds":
        return Bounds(self.offsets[1:], self.low[1:], self.high[1:])

    def __add__(self, other: "Bounds") -> "Bounds":
        pairs = (self.offsets, other.offsets), (self.low, other.low), (self.high, other.high)
        return Bounds(*map(np.concatenate, pairs))


@cache
def squares() -> Integers:
    """q at every offset: long multiplication, without the partial products that weigh under 2^19."""
    bits = [OFFSETS >> position & 1 for position in range(OFFSET_BITS)]
    products = [(j, j, 2 * j) for j in range(OFFSET_BITS)]
    products += [(j, k, j + k + 1) for j, k in combinations(range(OFFSET_BITS), 2)]
    total = np.zeros_like(OFFSETS)
    for j, k, weight in products:
        if weight >= _LIGHTEST_PRODUCT:
            total += (bits[j] & bits[k]) << weight - _LIGHTEST_PRODUCT
    return total


def fit(bounds: Bounds) -> Row | None:
    """A row that keeps within every bound, and so gives every measured result; None if none is found."""
    x, q = bounds.offsets, squares()[bounds.offsets]
    weights = 1 / np.maximum(bounds.high - bounds.low + 1, _NARROWEST_WEIGHT)
    scales = np.array([1, len(OFFSETS), squares()[-1]], np.float64)
    terms = np.stack([np.ones_like(x), x, q]) / scales[:, None] * weights
    middles = ((bounds.low + bounds.high) / 2 - bounds.low[0]) * weights
    # einsum, since BLAS would start a thread for each core in every thread that fits a row.
    normal, right = np.einsum("in,jn->ij", terms, terms), np.einsum("in,n->i", terms, middles)
    _, linear, quadratic = np.linalg.solve(normal, right) / scales
    for step_1, step_2 in _NEIGHBOURS:
        c1, c2 = round(linear) + step_1, round(quadratic) + step_2
        curve = c1 * x + c2 * q
        least, most = int((bounds.low - curve).max()), int((bounds.high - curve).min())
        if least <= most:
            return (least + most) // 2, c1, c2
    return None
