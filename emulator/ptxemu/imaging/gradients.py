"""The level of detail that the texture unit derives from gradients.

It works in floats of 10 significant bits, and takes no square root. The weights and roundings are those that
pantheonsim found on an RTX 3060. Vectors have the shape (axes, threads), and are held as f64.
"""

from collections.abc import Sequence

import numpy as np

from ptxemu.imaging.texels import WHOLE
from ptxemu.numeric.arrays import Array

_BITS = 10
_BY_RANK = (1, 11 / 32, 1 / 4)
"""A length is a weighted sum of the components' magnitudes, from the largest down."""
_DIAGONAL = 11 / 16
"""Stands for one over the square root of 2."""
_ROUNDING = 15 / 32
"""The logarithm is rounded up a little later than at a half."""
_RANGE = 2.0**128


def level_of_detail(dpdx: Array, dpdy: Array, size: Sequence[int]) -> Array:
    """In 256ths of a level. The gradients span a square of pixels, whose longest side or diagonal decides."""
    across, down = _in_texels(dpdx, size), _in_texels(dpdy, size)
    sides = [_length(side, 1) for side in (across, down)]
    diagonals = [_length(_add(across, other), _DIAGONAL) for other in (down, -down)]
    return _logarithm(np.max(sides + diagonals, axis=0))


def _last_place(values: Array) -> Array:
    return np.asarray(np.ldexp(1.0, np.frexp(np.maximum(np.abs(values), 1 / _RANGE))[1] - _BITS))


def _cut(values: Array, unit: Array | None = None) -> Array:
    """Toward zero: to a multiple of the unit, or else to 10 bits."""
    unit = _last_place(values) if unit is None else unit
    return np.asarray(np.trunc(values / unit) * unit)


def _in_texels(gradient: Array, size: Sequence[int]) -> Array:
    finite = np.nan_to_num(gradient).clip(-_RANGE, _RANGE)
    return np.stack([_times_length(_cut(step), length) for step, length in zip(finite, size, strict=False)])


def _times_length(step: Array, length: int) -> Array:
    """Long multiplication by the length's top 10 bits. Each partial product keeps three guard bits."""
    top = length.bit_length() - 1
    powers = [1 << bit for bit in range(max(top + 1 - _BITS, 0), top + 1) if length >> bit & 1]
    guard = _last_place(step) * 2**top / 8
    product = sum(_cut(np.abs(step) * power, guard) for power in powers)
    return np.asarray(np.copysign(_cut(product + 7 * guard, _last_place(np.asarray(product))), step))


def _add(a: Array, b: Array) -> Array:
    """Aligns the operands with one guard bit."""
    guard = _last_place(np.maximum(np.abs(a), np.abs(b))) / 2
    return _cut(_cut(a, guard) + _cut(b, guard))


def _length(vector: Array, scale: float) -> Array:
    ranked = np.sort(np.abs(vector), axis=0)[::-1]
    parts = [_weighted(part, scale * weight) for part, weight in zip(ranked, _BY_RANK, strict=False)]
    return _cut(np.sum(parts, axis=0))


def _weighted(magnitude: Array, weight: float) -> Array:
    """The product is rounded half up before it is normalised, and cut afterwards."""
    unit = _last_place(magnitude) * 2 ** np.floor(np.log2(weight))
    return _cut(np.floor(magnitude * weight / unit + 0.5) * unit)


def _logarithm(length: Array) -> Array:
    """An octave has 256 steps, each with the logarithm of its middle. A power of two gives a whole level."""
    fraction, exponent = np.frexp(np.maximum(length, 1 / _RANGE))
    step = np.floor(2 * fraction * WHOLE) - WHOLE
    within = np.floor(WHOLE * np.log2(1 + (step + 0.5) / WHOLE) + _ROUNDING).clip(0, WHOLE - 1)
    return np.asarray(WHOLE * (exponent - 1) + np.where(step > 0, within, 0), np.int64)
