"""The texture unit's arithmetic: formats, filter weights and blends.

Texels are arrays of their own type. Results are the 32 bits that a register gets.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ptxemu.numeric.arrays import Array

WHOLE = 256
"""The weights of a blend are integers that add up to this."""
_NAN = 0x7FFFFFFF
_SMALLEST_NORMAL = 2.0**-126

Footprint = Sequence[tuple[Array, Array]]
"""The weight and the texels at each corner of one 2x2 square."""


def share(weight: Array, fraction: Array) -> Array:
    """That many 256ths of a weight. Halves go up."""
    return np.asarray((weight * fraction + WHOLE // 2) >> 8)


def corner_weights(weight: Array, x: Array, y: Array) -> dict[tuple[int, int], Array]:
    """Shares a weight among the corners of a square, along x and then along y. The parts add up exactly."""
    right = share(weight, x)
    left = weight - right
    first, last = share(left, WHOLE - y), share(right, y)
    return {(0, 0): first, (1, 0): right - last, (0, 1): left - first, (1, 1): last}


def read(texels: Array, normalized: bool) -> Array:
    """Unfiltered texels."""
    if normalized:
        return _fraction(texels, np.iinfo(texels.dtype).max)
    return texels.astype(np.float32).view(np.uint32) if texels.dtype.kind == "f" else texels.astype(np.uint32)


def blend(footprints: Sequence[Footprint]) -> Array:
    """The weighted mean of float or normalised texels."""
    dtype = footprints[0][0][1].dtype
    if dtype.kind == "f":
        return _blend_floats(footprints, dtype)
    total = np.sum([weight * texels for corners in footprints for weight, texels in corners], axis=0)
    # Every normalised format is filtered to 16 bits.
    if dtype == np.int8:
        return _fraction(total + ((257 * (total >> 4) + 1024) >> 11), 32767)
    widened = total * 257 if dtype == np.uint8 else total
    return _fraction(share(widened, np.array(1)), 65535 if dtype.kind == "u" else 32767)


def _fraction(numerator: Array, denominator: int) -> Array:
    return np.asarray(np.maximum(numerator / denominator, -1), np.float32).view(np.uint32)


def _exponent(values: Array) -> Array:
    return np.asarray(np.frexp(np.maximum(np.abs(values), _SMALLEST_NORMAL))[1] - 1)


def _flush(values: Array) -> Array:
    return np.where(np.abs(values) < _SMALLEST_NORMAL, np.copysign(0.0, values), values)


def _blend_floats(footprints: Sequence[Footprint], dtype: np.dtype[Any]) -> Array:
    """Each square is aligned to its largest texel. The sum is exact in f64, and ties round away from zero."""
    limits = np.finfo(dtype)
    kept_bits = limits.nmant + 4
    sums, tops = [], []
    for corners in footprints:
        # -0 is the value that adds nothing, so a blend of -0 alone stays -0.
        values = [np.where(weight > 0, _flush(texels.astype(np.float64)), -0.0) for weight, texels in corners]
        tops.append(_exponent(np.abs(values).max(axis=0)))
        unit = np.ldexp(1.0, tops[-1] - kept_bits)
        cut = (
            weight * np.trunc(value / unit) * unit for (weight, _), value in zip(corners, values, strict=True)
        )
        sums.append(reduce(np.add, cut))
    unit = np.ldexp(1.0, np.max(tops, axis=0) - 28)
    mean = reduce(np.add, (np.floor(part / unit) * unit for part in sums)) / WHOLE
    unit = np.ldexp(1.0, np.maximum(_exponent(mean), limits.minexp) - limits.nmant)
    rounded = _flush(np.copysign(np.floor(np.abs(mean) / unit + 0.5) * unit, mean))
    nan = _NAN if dtype == np.float32 else _NAN >> 13 << 13
    return np.where(np.isnan(mean), np.uint32(nan), rounded.astype(np.float32).view(np.uint32))


def half_toward_zero(values: Array) -> Array:
    """From f32. A finite value never becomes infinite, and a NaN keeps the top of its payload."""
    nearest = values.astype(np.float16)
    too_far = np.abs(nearest) > np.abs(values)
    return np.asarray(nearest.view(np.uint16) - too_far).view(np.float16)


def border_texel(colour: Sequence[float], dtype: np.dtype[Any], normalized: bool) -> Array:
    """A border colour in the texture's own format."""
    values = np.array(colour, np.float32)
    if dtype.kind == "f":
        return values if dtype == np.float32 else half_toward_zero(values)
    if not normalized:
        return values.view(np.uint32).astype(dtype)
    largest = int(np.iinfo(dtype).max)
    fraction_bits = largest.bit_length() + 4
    limited = np.nan_to_num(values).clip(-1 if dtype.kind == "i" else 0, 1)
    fixed = np.ldexp(limited, fraction_bits).astype(np.int64)
    magnitude = (np.abs(fixed) * largest + (1 << fraction_bits - 1) - 1) >> fraction_bits
    return np.asarray(np.sign(fixed) * magnitude, dtype)


def formatted(bits: Array, dtype: np.dtype[Any]) -> Array:
    """Registers as sust.p writes them to channels of this type."""
    values = bits.view(f"{dtype.kind}4")
    if dtype.kind == "f":
        return values if dtype == np.float32 else half_toward_zero(values)
    return np.asarray(values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)
