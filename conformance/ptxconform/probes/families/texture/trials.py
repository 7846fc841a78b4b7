"""Operands for texture fetches, aimed at the texels, edges and levels of one texture."""

from dataclasses import dataclass
from functools import cache
from random import Random

from ptxconform.model.images import Image
from ptxconform.probes.tools.image_kernel import Trial
from ptxconform.probes.tools.image_stock import f32
from ptxconform.probes.tools.kernel import seeded


@dataclass(frozen=True)
class Aim:
    """What the instruction makes of its operands."""

    integer: bool
    gathers: bool
    gradients: bool
    offsets: bool
    slanted: bool = False
    """Both gradients have any direction and length, where otherwise one runs along x and one is zero."""


@cache
def trials(image: Image, aim: Aim, count: int) -> list[Trial]:
    """Values for every operand that a fetch may have. The last few trials go where the manual is silent."""
    random = seeded("fetch", image.geometry, image.size, image.sampler, aim.integer, aim.offsets)
    silent = range(0) if image.samples > 1 or (aim.gradients and aim.integer) else range(count - 4, count)
    made = [_trial(random, image, aim, count - index if index in silent else 0) for index in range(count)]
    return [{**trial, **_gradients(random, image)} for trial in made] if aim.slanted else made


_STRAY_LAYER, _STRAY_OPERAND, _STRAY_TEXEL = 1, 2, (3, 4)


def _trial(random: Random, image: Image, aim: Aim, stray: int) -> Trial:
    layers = image.size[2] // 6 if image.cubic else image.size[2]
    level = random.randrange(len(image.levels))
    offset = [random.randrange(-8, 8) if aim.offsets else 0 for _ in range(4)]
    if aim.offsets and stray == _STRAY_OPERAND:
        offset[0] = random.choice((9, -10, 17, 35, -63))
    if aim.integer:
        # Aiming at a small level keeps the texel inside level 0 too.
        point = [random.randrange(length) for length in image.extent(level)]
        if stray in _STRAY_TEXEL:
            axis = random.randrange(image.axes)
            point[axis] = random.choice((-1, -9, image.size[axis], image.size[axis] + 20))
        if aim.gradients:
            # ptxas reads these integers as floats, and a negative one would be a NaN.
            offset = [random.randrange(-8, each + 1) * aim.offsets for each in (*point, 0)]
        point = [each - shift for each, shift in zip(point, offset, strict=False)]
    elif image.cubic:
        point = _direction(random, image, tie=stray == _STRAY_OPERAND)
    else:
        point = [_coordinate(random, image, aim, axis, offset[axis]) for axis in range(3)]
    # Halves lie between two levels, and the ends lie outside all of them.
    lod = random.randrange(-4, 4 * len(image.levels)) / 4 + random.choice((0.03, 0.1, 0.2))
    lod = random.choice((0.5, 1.5, 0.75)) if stray == _STRAY_TEXEL[0] else lod
    step = (1 << level) / image.size[0]
    return {
        **dict(zip("xyz", point, strict=True)),
        "layer": random.choice((layers, 0x10000, -1)) if stray == _STRAY_LAYER else random.randrange(layers),
        "sample": random.randrange(image.samples),
        "ignored": random.randrange(1, 4) if aim.integer else f32(random.randrange(1, 4)),
        "lod": level if aim.integer else f32(lod),
        "shift": offset,
        "dpdx": [f32(step), 0, 0, 0],
        "dpdy": [0, 0, 0, 0],
        "compare": f32(random.randrange(-4, 5)),
    }


def _gradients(random: Random, image: Image) -> Trial:
    """Their components are alike in size, so that each part of the card's measure of length counts."""
    texels = 2 ** random.uniform(-0.5, len(image.levels) - 1.5)
    return {
        name: [f32(random.choice((-1, 1)) * random.uniform(0.4, 1) * texels / size) for size in image.size]
        for name in ("dpdx", "dpdy")
    }


def _coordinate(random: Random, image: Image, aim: Aim, axis: int, offset: int) -> int:
    assert image.sampler
    length, mode = image.size[axis], image.sampler.address_modes[axis]
    reach = 2 * length if mode in ("wrap", "mirror") else 2
    outside = random.randrange(2 if mode in ("wrap", "mirror") else image.axes + 1) == 0
    texel = random.randrange(-reach, length + reach) if outside else random.randrange(length)
    # Clear of every boundary, so that no rounding of a normalized coordinate matters.
    fraction = random.randrange(1, 32, 2) / 32
    if image.sampler.filter == "linear":
        # Half of these are ties for the rounding of weights to eight bits.
        fraction = random.randrange(512) / 512 if random.getrandbits(1) else random.random()
    elif not image.sampler.normalized_coordinates and random.randrange(3) == 0:
        fraction = random.choice((0.5, 0.5 - 1 / 1024, 0.5 - 3 / 1024) if aim.gathers else (0, 63 / 64, 0.5))
    position = texel - offset + fraction
    return f32(position / length if image.sampler.normalized_coordinates else position)


def _direction(random: Random, image: Image, *, tie: bool) -> list[int]:
    """Points well inside a texel of a random face, or at an edge of the cube."""
    width = image.size[0]
    direction = [2 * (random.randrange(width) + random.randrange(1, 32, 2) / 32) / width - 1 for _ in "xyz"]
    for axis in random.sample(range(3), 2 if tie else 1):
        direction[axis] = random.choice((-1, 1))
    scale = random.choice((1, 0.25, 3, 0.7, 100))
    return [f32(each * scale) for each in direction]
