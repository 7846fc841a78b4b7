"""The sums that tensor cores compute: c plus the products of a and b along the first axis.

All operands are raw bits in uint32 arrays. a and b broadcast against each other, and a[k] * b[k] has the
shape of c. The last axis counts warps, so that NumPy's inner loops are long.
"""

from typing import NamedTuple

import numpy as np

from ptxemu.numeric.arrays import Array
from ptxemu.numeric.formats import FORMATS, Format

_NO_EXPONENT = -1000
"""The exponent given to zero, so low that no product with it sets the alignment."""
_PRODUCTS_AT_ONCE = 1 << 18
"""Keeps the temporary arrays in the processor's cache."""


class TensorCore(NamedTuple):
    """All that differs between generations."""

    kept_bits: int
    """Terms keep this many bits below the largest exponent of their block."""
    step_bits: int
    """One step takes this many bits of each row of A. Its result is rounded, or clamped by `.satfinite`."""
    lowest_f16_unit: int
    lowest_f32_unit: int
    """However small a block's terms, they keep no bit below two to this power. It depends on the accumulator."""


class _Parts(NamedTuple):
    sign: Array
    """1 or -1."""
    significand: Array
    exponent: Array


def _split(bits: Array, format: Format) -> _Parts:
    """A subnormal has the format's lowest exponent. The low 13 bits of tf32 are dropped unseen."""
    magnitude = (bits & (format.sign_bit - 1)).view(np.int32) >> format.padding
    field = np.maximum(magnitude >> format.fraction_bits, 1)
    significand = magnitude - ((field - 1) << format.fraction_bits)
    exponent = field - format.bias
    exponent[magnitude == 0] = _NO_EXPONENT
    return _Parts(1 - 2 * (bits >> format.width - 1).view(np.int32), significand, exponent)


def _classes(parts: _Parts, format: Format) -> Array:
    """0, 1, infinity or NaN for each value, with its sign: all that decides whether a sum is finite."""
    unbounded = np.where(parts.significand == 1 << format.fraction_bits, np.inf, np.nan)
    return np.asarray(parts.sign * np.where(parts.exponent > format.bias, unbounded, parts.significand != 0))


def float_sum(core: TensorCore, a: Array, b: Array, c: Array, factors: str, accumulator: str) -> Array:
    """Adds the products block by block. Each block's result is the next one's c."""
    source, target = FORMATS[factors], FORMATS[accumulator]
    block = core.step_bits // source.width
    batch = max(1, _PRODUCTS_AT_ONCE // (block * c[..., 0].size))
    d = c.copy()
    for first in range(0, c.shape[-1], batch):
        warps = np.s_[..., first : first + batch]
        for k in range(0, len(a), block):
            d[warps] = _block_sum(
                core, a[k : k + block][warps], b[k : k + block][warps], d[warps], source, target
            )
    return d


def _block_sum(
    core: TensorCore, a_bits: Array, b_bits: Array, c_bits: Array, source: Format, target: Format
) -> Array:
    """Aligns the exact, unnormalised products and c to the top exponent, cuts each toward zero, and adds."""
    a, b, c = _split(a_bits, source), _split(b_bits, source), _split(c_bits, target)
    exponents = a.exponent + b.exponent
    lowest_unit = core.lowest_f16_unit if target.width == 16 else core.lowest_f32_unit
    top = np.maximum(exponents.max(axis=0), np.maximum(c.exponent, lowest_unit + core.kept_bits))

    terms = (a.significand << core.kept_bits - 2 * source.fraction_bits) * b.significand
    terms >>= np.subtract(top, exponents, out=exponents)
    terms *= a.sign
    terms *= b.sign
    bound = (len(terms) + 1) << core.kept_bits + 2
    total = terms.sum(axis=0, dtype=np.int32 if bound <= 1 << 30 else np.int64)  # The narrower is faster.
    total += c.sign * ((c.significand << core.kept_bits - target.fraction_bits) >> (top - c.exponent))
    d = _pack(total, top - core.kept_bits, target)

    if max(a.exponent.max(), b.exponent.max()) > source.bias or c.exponent.max() > target.bias:
        with np.errstate(invalid="ignore"):
            outcome = (_classes(a, source) * _classes(b, source)).sum(axis=0) + _classes(c, target)
        d[outcome == np.inf] = target.infinity
        d[outcome == -np.inf] = target.sign_bit | target.infinity
        d[np.isnan(outcome)] = target.canonical_nan
    return d


def _pack(total: Array, scale: Array, target: Format) -> Array:
    """total * 2^scale: f32 is cut toward zero and f16 rounded to nearest even. Both overflow to infinity."""
    magnitude, sign_position = np.abs(total), 8 * total.itemsize - 1
    leading = (magnitude.astype(np.float64).view(np.int64) >> 52).astype(np.int32) - 1023
    exponent = np.maximum(scale + leading, 1 - target.bias)
    excess = exponent - target.fraction_bits - scale
    dropped = np.clip(excess, 0, sign_position).astype(total.dtype, copy=False)
    if target.width == 16:
        odd = (magnitude >> dropped) & 1
        magnitude += (((1 << dropped) - 1) >> 1) + (odd & (dropped > 0))
    significand = (magnitude >> dropped) << np.maximum(-excess, 0)
    field = np.minimum(exponent + (target.bias - 1), 2 * target.bias)
    bits = np.minimum(significand + (field << target.fraction_bits), target.infinity)
    bits |= (total >> sign_position) & (np.int32(1) << target.width - 1)
    bits[significand == 0] = 0  # No result is -0.
    return np.asarray(bits.astype(np.uint32))


def integer_sum(core: TensorCore, a: Array, b: Array, c: Array, width: int, saturate: bool) -> Array:
    """a and b are int32 values that were `width` bits wide. Saturation happens after every step."""
    step = core.step_bits // width
    total = c.view(np.int32).astype(np.int64)
    for k in range(0, len(a), step):
        total += (a[k : k + step] * b[k : k + step]).sum(axis=0, dtype=np.int32)
        if saturate:
            total = total.clip(-(1 << 31), (1 << 31) - 1)
    return total.astype(np.uint32)
