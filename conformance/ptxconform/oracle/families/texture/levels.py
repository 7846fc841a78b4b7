"""Which mip levels a fetch reads. A level of detail is counted in 256ths of a level."""

import math
from collections.abc import Sequence
from fractions import Fraction

from ptxconform.model.images import Image
from ptxconform.oracle.families.texture.addressing import major_axis
from ptxconform.oracle.tools.floats import F32, floor_log2
from ptxconform.oracle.tools.texels import limit

Vector = Sequence[Fraction]

FINEST = -32 * 256
"""What ptxas asks for where a fetch names no level. No bias lifts it, but the sampler's limits do."""
GRADIENT_ERROR = 3
"""The card cuts gradients to 10 bits and takes logarithms from a table, so `of_gradients` is this far off."""

_SHARES_OF_A_LENGTH = (Fraction(1), Fraction(11, 32), Fraction(1, 4))
_SHARE_OF_A_DIAGONAL = Fraction(11, 16)


def shares(image: Image, detail: int) -> dict[int, int]:
    """Divides 256 among the levels, after the sampler's bias and limits."""
    assert image.sampler
    bias, low, high = map(of_operand, (image.sampler.level_bias, *image.sampler.level_range))
    level, weight = divmod(limit(limit(detail + bias, low, high), 0, 256 * (len(image.levels) - 1)), 256)
    if image.sampler.mipmap_filter == "linear" and weight:
        return {level: 256 - weight, level + 1: weight}
    return {level + (weight >= 128): 256}


def of_operand(level: Fraction | float) -> int:
    return math.trunc(256 * level)


def of_gradients(image: Image, place: Vector, dpdx: Vector, dpdy: Vector) -> int:
    """The logarithm of the longest side or diagonal of the parallelogram that the gradients span."""
    if image.cubic:
        ends = [_moved(place, gradient) for gradient in (dpdx, dpdy)]
        if any(_face(end) == _face([-each for each in place]) for end in ends):
            return -FINEST
        sides = [[each * image.size[0] / 2 for each in _over_the_cube(place, end)] for end in ends]
        flat = all(_face(end) == _face(place) for end in ends)
    else:
        sizes = image.size[: image.axes]
        sides = [[each * size for each, size in zip(side, sizes, strict=False)] for side in (dpdx, dpdy)]
        flat = True
    diagonals = [[x + sign * y for x, y in zip(*sides, strict=True)] for sign in (1, -1) if flat]
    longest = max(*map(_length, sides), *(_SHARE_OF_A_DIAGONAL * _length(each) for each in diagonals))
    return -floor_log2(1 / longest**256) if longest else FINEST


def _length(vector: Vector) -> Fraction:
    """The card takes no square root. It adds shares of the components, the largest first."""
    ordered = sorted(map(abs, vector), reverse=True)
    return sum((each * share for each, share in zip(ordered, _SHARES_OF_A_LENGTH, strict=False)), Fraction())


def _moved(direction: Vector, gradient: Vector) -> Vector:
    return [F32.value(F32.round(each + step)) for each, step in zip(direction, gradient, strict=False)]


def _face(direction: Vector) -> tuple[int, bool]:
    axis = major_axis(direction)
    return axis, direction[axis] < 0


def _over_the_cube(start: Vector, end: Vector) -> Vector:
    """The step between two directions, over a cube of side 2 whose neighbouring faces are unfolded."""
    first, second = major_axis(start), major_axis(end)
    start, end = [each / abs(start[first]) for each in start], [each / abs(end[second]) for each in end]
    step = [end[axis] - start[axis] for axis in range(3) if axis not in (first, second)]
    if first != second:
        step.append(abs(end[second] - start[second]) + abs(end[first] - start[first]))
    return step
