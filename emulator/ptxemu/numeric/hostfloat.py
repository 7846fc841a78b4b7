"""Short cuts through the host's f32 and f64, for round to nearest even only.

Each gives the same bits as its namesake in softfloat.py, but for which NaN.
"""

from collections.abc import Callable

from ptxemu.numeric.formats import BF16, F16, F32, F64, Format
from ptxemu.numeric.integers import is_negative
from ptxemu.numeric.lanes import Lanes, select


def widen(wide: Format, narrow: Format, a: Lanes) -> Lanes:
    """Exactly, to f32 or f64."""
    if narrow.exponent_bits == wide.exponent_bits:
        return a.to(wide.width) << wide.width - narrow.width
    if wide is F64:
        return (a if narrow is F32 else widen(F32, narrow, a)).host_convert()
    if narrow is F16 and a.has_host_half():
        return a.host_convert(32)
    # With its fields in place, the value is off by the difference of the biases, subnormals included.
    placed = narrow.magnitude(a).to(wide.width) << wide.fraction_bits - narrow.fraction_bits
    scaled = placed.host_multiply(placed.constant(wide.power_of_two(wide.bias - narrow.bias)))
    return wide.signed(is_negative(a), select(narrow.is_finite(a), scaled, placed | wide.infinity))


def narrow(to: Format, wide: Format, a: Lanes, ftz: bool = False) -> Lanes:
    """From f32 or f64. `ftz` needs a target with fewer exponent bits."""
    if to is F32 and not ftz:
        return a.host_convert()
    if (to, wide, ftz) == (F16, F32, False) and a.has_host_half():
        return a.host_convert(16)
    magnitude = wide.magnitude(a)
    dropped = wide.fraction_bits - to.fraction_bits
    half = 1 << dropped - 1
    rebias = (wide.bias - to.bias) * wide.least_normal
    rounded = (magnitude + ((magnitude >> dropped) & 1) + (half - 1 - rebias)) >> dropped
    if rebias:
        least_normal = rebias + wide.least_normal
        if ftz:
            rounded = select(magnitude < least_normal - half, 0, rounded)
        else:
            # Adding a number whose last place is the least subnormal lets the host do the rounding.
            anchor = a.constant(least_normal + dropped * wide.least_normal)
            rounded = select(magnitude < least_normal, magnitude.host_add(anchor) - anchor, rounded)
        rounded = rounded.minimum(to.infinity)
    return select(wide.is_nan(a), to.canonical_nan, to.signed(is_negative(a), rounded.to(to.width)))


def _through_wider(
    format: Format, operation: Callable[..., Lanes], *operands: Lanes, ftz: bool = False
) -> Lanes:
    """With over twice the precision and range, rounding one operation twice is the same as once."""
    wide = F32 if format is F16 else F64
    return narrow(format, wide, operation(*(widen(wide, format, operand) for operand in operands)), ftz)


def _flush_by(format: Format, result: Lanes, doubled: Lanes) -> Lanes:
    """The host rounds a subnormal too coarsely to judge `ftz`; twice the result still has every bit."""
    return select(format.magnitude(doubled) < 2 * format.least_normal, format.sign(result), result)


def add(format: Format, a: Lanes, b: Lanes, ftz: bool = False) -> Lanes:
    if format in (F16, BF16):
        return _through_wider(format, Lanes.host_add, a, b, ftz=ftz)
    return format.flush(a.host_add(b), ftz)  # A sum that small is exact.


def _scale(
    format: Format, operation: Callable[[Lanes, Lanes], Lanes], a: Lanes, b: Lanes, ftz: bool
) -> Lanes:
    if format in (F16, BF16):
        return _through_wider(format, operation, a, b, ftz=ftz)
    return _flush_by(format, operation(a, b), operation(a.host_add(a), b)) if ftz else operation(a, b)


def multiply(format: Format, a: Lanes, b: Lanes, ftz: bool = False) -> Lanes:
    return _scale(format, Lanes.host_multiply, a, b, ftz)


def divide(format: Format, a: Lanes, b: Lanes, ftz: bool = False) -> Lanes:
    return _scale(format, Lanes.host_divide, a, b, ftz)


def sqrt(format: Format, a: Lanes) -> Lanes:
    return _through_wider(format, Lanes.host_sqrt, a) if format in (F16, BF16) else a.host_sqrt()


def _fma_to_odd(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """For an exact product. An inexact sum becomes its odd neighbour, so it never looks like a tie."""
    format = F32 if a.width == 32 else F64

    def minus(x: Lanes, y: Lanes) -> Lanes:
        return x.host_add(y ^ format.sign_bit)

    product = a.host_multiply(b)
    total = product.host_add(c)
    moved = minus(total, product)
    error = minus(product, minus(total, moved)).host_add(minus(c, moved))  # Knuth's two-sum.
    odd = (total - is_negative(total ^ error).to(a.width)) | 1
    return select(format.is_finite(total) & ~format.is_zero(error), odd, total)


def has_fma(format: Format, a: Lanes) -> bool:
    return format is not F64 or a.has_host_fma()


def fma(format: Format, a: Lanes, b: Lanes, c: Lanes, ftz: bool = False) -> Lanes:
    if format in (F16, BF16) or not a.has_host_fma():
        return _through_wider(format, _fma_to_odd, a, b, c, ftz=ftz)
    result = a.host_fma(b, c)
    return _flush_by(format, result, a.host_add(a).host_fma(b, c.host_add(c))) if ftz else result


def from_integer(format: Format, a: Lanes, signed: bool) -> Lanes:
    """From 32 bits or fewer. Put in the fraction of 2^52, an integer is added to it exactly."""
    anchor = F64.power_of_two(52) + ((1 << a.width - 1) if signed else 0)
    lifted = a.to(64) ^ anchor
    exact = lifted.host_add(lifted.constant(anchor | F64.sign_bit))
    return exact if format is F64 else narrow(format, F64, exact)
