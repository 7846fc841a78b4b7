"""Which texels a fetch finds, and with what weights: faces, address modes and 8-bit fixed point."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

from ptxconform.oracle.tools.texels import limit

HALF = Fraction(1, 2)
_NORMALIZED_STEP = Fraction(1, 1 << 21)
Index = tuple[int, ...]


def major_axis(direction: Sequence[Fraction]) -> int:
    """z wins ties, then y."""
    return max((2, 1, 0), key=lambda axis: abs(direction[axis]))


def cube_face(x: Fraction, y: Fraction, z: Fraction) -> tuple[int, list[Fraction]]:
    """The face that a direction points at, and the normalized coordinates on it."""
    axis = major_axis((x, y, z))
    major = (x, y, z)[axis]
    face = 2 * axis + (major < 0)
    s, t = ((-z, -y), (z, -y), (x, z), (x, -z), (x, -y), (-x, -y))[face]
    return face, [(s / abs(major) + 1) / 2, (t / abs(major) + 1) / 2]


def scale(coordinate: Fraction, length: int) -> Fraction:
    """A normalized coordinate in texels. The card rounds it down to fixed point first."""
    return coordinate // _NORMALIZED_STEP * _NORMALIZED_STEP * length


def address(index: int, length: int, mode: str) -> int | None:
    """None stands for the border."""
    if mode == "wrap":
        return index % length
    if mode == "mirror":
        folded = index % (2 * length)
        return min(folded, 2 * length - 1 - folded)
    if mode == "clamp":
        return limit(index, 0, length - 1)
    return index if 0 <= index < length else None


def split(position: Fraction) -> tuple[int, int]:
    """The first of the two texels around a position, and the weight of the second in 256ths."""
    return divmod(math.floor((position - HALF) * 256 + HALF), 256)


def footprint(position: Sequence[Fraction], total: int = 256) -> dict[Index, int]:
    """Shares `total` among the texels around a position: along z, then x, then y, rounding each time.

    Where a weight rounds to nothing, the texel on the other side is listed too, with no weight.
    """
    firsts, weights = zip(*map(split, position), strict=True)
    a, b, c = (*weights, 0, 0)[:3]
    shares: dict[Index, int] = {}
    near = _part(total, 256 - c)
    for z, in_slice in enumerate((near, total - near)):
        right = _part(in_slice, a)
        left = in_slice - right
        shares[1, 1, z] = _part(right, b)
        shares[1, 0, z] = right - shares[1, 1, z]
        shares[0, 0, z] = _part(left, 256 - b)
        shares[0, 1, z] = left - shares[0, 0, z]
    return {
        tuple(first + step for first, step in zip(firsts, steps, strict=True)): shares.get(
            (*steps, 0, 0)[:3], 0
        )
        for steps in itertools.product(*((0, 1) if weight else (-1, 0, 1) for weight in weights))
    }


def _part(whole: int, fraction: int) -> int:
    return (whole * fraction + 128) >> 8
