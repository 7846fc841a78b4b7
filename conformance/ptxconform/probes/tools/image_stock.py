"""Small images with random texels. Equal requests give equal bytes, which a pack stores once."""

import math
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from random import Random

from ptxconform.model.images import Image, Sampler
from ptxconform.model.table import TYPE_BYTES
from ptxconform.probes.tools.kernel import seeded

Size = tuple[int, int, int]
Draw = Callable[[Random, str], int]
"""Gives the bits of one channel of the named type."""

# Lengths differ between axes and are mostly odd, so that swapped axes and masks in place of a modulus show.
SIZES: dict[str, Size] = {
    "1d": (7, 1, 1),
    "2d": (5, 3, 1),
    "3d": (5, 3, 4),
    "a1d": (7, 1, 3),
    "a2d": (5, 3, 4),
    "cube": (3, 3, 6),
    "acube": (3, 3, 12),
    "2dms": (5, 3, 1),
    "a2dms": (5, 3, 2),
}
# Powers of two keep a coordinate clear of the texel boundaries of every level at once.
_MIPMAP_SIZES: dict[str, Size] = {
    "1d": (8, 1, 1),
    "2d": (8, 4, 1),
    "3d": (4, 8, 2),
    "a1d": (8, 1, 3),
    "a2d": (8, 4, 2),
    "cube": (4, 4, 6),
    "acube": (4, 4, 12),
}


def f32(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def ordinary(random: Random, type: str) -> int:
    """Floats lie so close in magnitude that the texture unit aligns them for a blend without loss."""
    if type == "f32":
        return f32(random.randrange(-(1 << 19), 1 << 19) / (1 << 16))
    if type == "f16":
        return random.getrandbits(1) << 15 | random.randrange(14 << 10, 18 << 10)
    return random.getrandbits(8 * TYPE_BYTES[type])


def wide(random: Random, type: str) -> int:
    """Floats with full significands, whose exponents lie far apart."""
    if type == "f16":
        return random.getrandbits(1) << 15 | random.randrange(3 << 10, 27 << 10)
    return random.getrandbits(1) << 31 | random.randrange(115 << 23, 139 << 23)


def special(random: Random, type: str) -> int:
    """Mostly f32 zeros and subnormals, since one NaN or infinity hides all its neighbours."""
    small = (0x8000_0000, 0x8000_0000, 0x007F_FFFF, 0x8040_0000, 0x0080_0000, 0x0100_0001)
    return random.choice((*small, *small, 0x7F80_0000, 0xFF80_0000, 0x7FC1_2345))


@cache
def image(
    geometry: str,
    type: str,
    sampler: Sampler | None = None,
    *,
    channels: int = 4,
    size: Size | None = None,
    mipmapped: bool = False,
    draw: Draw = ordinary,
) -> Image:
    size = size or (_MIPMAP_SIZES if mipmapped else SIZES)[geometry]
    blank = Image(geometry, type, channels, size, (), sampler, samples=4 if geometry.endswith("ms") else 1)
    count = max(size[: blank.axes]).bit_length() if mipmapped else 1
    values = [math.prod(blank.extent(level)) * blank.samples * channels for level in range(count)]
    return replace(blank, levels=tuple(_texels(type, each, level, draw) for level, each in enumerate(values)))


@cache
def _texels(type: str, count: int, level: int, draw: Draw) -> bytes:
    random = seeded("texels", type, level, draw.__name__)
    return b"".join(draw(random, type).to_bytes(TYPE_BYTES[type], "little") for _ in range(count))
