"""Which texels a fetch finds, and with what weights: faces, levels, address modes and 8-bit fixed point."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

from ptxconform.model.images import Image
from ptxconform.oracle.floats import F32
from ptxconform.oracle.texels import limit

HALF = Fraction(1, 2)
Index = tuple[int, ...]


def cube_face(x: Fraction, y: Fraction, z: Fraction) -> tuple[int, list[Fraction]]:
    """The face that a direction points at, and the normalized coordinates on it. z wins ties, then y."""
    major = max(abs(x), abs(y), abs(z))
    if abs(z) == major:
        face, s, t = (4, x, -y) if z >= 0 else (5, -x, -y)
    elif abs(y) == major:
        face, s, t = (2, x, z) if y >= 0 else (3, x, -z)
    else:
        face, s, t = (0, -z, -y) if x >= 0 else (1, z, -y)
    return face, [(s / major + 1) / 2, (t / major + 1) / 2]


def level_of_detail(image: Image, lod: Fraction) -> int:
    """In 256ths of a level, after the sampler's bias and limits."""
    assert image.sampler
    bias, low, high = (
        math.trunc(256 * Fraction(each)) for each in (image.sampler.level_bias, *image.sampler.level_range)
    )
    return limit(limit(math.trunc(256 * lod) + bias, low, high), 0, 256 * (len(image.levels) - 1))


def scale(coordinate: Fraction, length: int) -> Fraction:
    """A normalized coordinate in texels. The product is an f32."""
    return F32.value(F32.round(coordinate * length))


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
    for z, in_slice in enumerate((total - _part(total, c), _part(total, c))):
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
