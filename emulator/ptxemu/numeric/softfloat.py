"""IEEE 754 arithmetic on integers, in any format and rounding mode.

With `ftz`, results are flushed; operands are the caller's to flush. Which NaN comes out is arbitrary.
"""

from typing import NamedTuple

from ptxemu.numeric.formats import Format
from ptxemu.numeric.integers import is_negative, low_mask, multiply_high, negate_if
from ptxemu.numeric.lanes import Lanes, select
from ptxemu.numeric.rounding import Unpacked, round_and_pack, shift_right_sticky, unpack

_FAR_BELOW = -(1 << 20)
"""An exponent for zero, under that of every product."""


def _with_specials(format: Format, finite: Lanes, infinite: Lanes, negative: Lanes, nan: Lanes) -> Lanes:
    return select(
        nan, format.canonical_nan, select(infinite, format.signed(negative, format.infinity), finite)
    )


def _sum_sign(negative: Lanes, is_zero: Lanes, signs_differ: Lanes, rounding: str) -> Lanes:
    """Terms that cancel give +0, except when rounding down."""
    cancelled = is_zero & signs_differ
    return negative | cancelled if rounding == "rm" else negative & ~cancelled


def add(format: Format, a: Lanes, b: Lanes, rounding: str = "rn", ftz: bool = False) -> Lanes:
    swap = format.magnitude(a) < format.magnitude(b)
    a, b = select(swap, b, a), select(swap, a, b)
    large, small = unpack(format, a), unpack(format, b)
    signs_differ = large.negative ^ small.negative
    guard_bits = 62 - format.precision
    aligned = shift_right_sticky(small.significand << guard_bits, large.exponent - small.exponent)
    total = (large.significand << guard_bits) + negate_if(signs_differ, aligned)
    negative = _sum_sign(large.negative, total == 0, signs_differ, rounding)
    finite = round_and_pack(format, Unpacked(negative, total, large.exponent - guard_bits), rounding, ftz)
    return select(
        format.is_infinite(b) & signs_differ, format.canonical_nan, select(format.is_finite(a), finite, a)
    )


def _product_specials(format: Format, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Where a * b is not finite, and where it is a NaN."""
    unbounded = ~(format.is_finite(a) & format.is_finite(b))
    return unbounded, format.is_nan(a) | format.is_nan(b) | (
        unbounded & (format.is_zero(a) | format.is_zero(b))
    )


def multiply(format: Format, a: Lanes, b: Lanes, rounding: str = "rn", ftz: bool = False) -> Lanes:
    x, y = unpack(format, a), unpack(format, b)
    negative = x.negative ^ y.negative
    if 2 * format.precision <= 64:
        product = Unpacked(negative, x.significand * y.significand, x.exponent + y.exponent)
    else:
        x, y = x.normalized(), y.normalized()
        product = _Wide.product(x.significand, y.significand).narrowed(negative, x.exponent + y.exponent)
    infinite, nan = _product_specials(format, a, b)
    return _with_specials(format, round_and_pack(format, product, rounding, ftz), infinite, negative, nan)


def fma(format: Format, a: Lanes, b: Lanes, c: Lanes, rounding: str = "rn", ftz: bool = False) -> Lanes:
    x, y, z = (unpack(format, operand).normalized() for operand in (a, b, c))
    product_negative = x.negative ^ y.negative
    signs_differ = product_negative ^ z.negative

    # Both terms start just under 2^126, which leaves room for a carry and a sign.
    product = _Wide.product(x.significand >> 1, y.significand >> 1)
    addend = _Wide(z.significand >> 2, z.significand.constant(0))
    product_exponent = select(product.high == 0, _FAR_BELOW, x.exponent + y.exponent + 2)
    addend_exponent = select(addend.high == 0, _FAR_BELOW, z.exponent - 62)
    exponent = product_exponent.maximum(addend_exponent, signed=True)
    product = product.shift_right_sticky(exponent - product_exponent)
    addend = addend.shift_right_sticky(exponent - addend_exponent)

    total = product.plus(addend.negate_if(signs_differ))
    addend_wins = is_negative(total.high)
    negative = _sum_sign(
        product_negative ^ addend_wins, (total.high | total.low) == 0, signs_differ, rounding
    )
    finite = round_and_pack(format, total.negate_if(addend_wins).narrowed(negative, exponent), rounding, ftz)

    infinite, nan = _product_specials(format, a, b)
    nan |= format.is_nan(c) | (infinite & format.is_infinite(c) & signs_differ)
    return _with_specials(format, select(format.is_finite(c), finite, c), infinite, product_negative, nan)


def divide(format: Format, a: Lanes, b: Lanes, rounding: str = "rn", ftz: bool = False) -> Lanes:
    x, y = unpack(format, a).normalized(), unpack(format, b).normalized()
    negative = x.negative ^ y.negative
    room, wanted = 64 - format.precision, format.precision + 3
    remainder, divisor = x.significand >> room, y.significand >> room
    quotient = remainder.constant(0)
    for done in range(0, wanted, room):  # Long division, as many bits at a time as there is room for.
        step = min(room, wanted - done)
        digit = (remainder << step) // divisor
        quotient, remainder = (quotient << step) + digit, (remainder << step) - digit * divisor
    quotient = select(format.is_infinite(b), 0, quotient | (remainder != 0).to(64))
    finite = round_and_pack(
        format, Unpacked(negative, quotient, x.exponent - y.exponent - wanted), rounding, ftz
    )

    infinite = format.is_infinite(a) | format.is_zero(b)
    nan = format.is_nan(a) | format.is_nan(b) | (infinite & (format.magnitude(a) == format.magnitude(b)))
    return _with_specials(format, finite, infinite, negative, nan)


def sqrt(format: Format, a: Lanes, rounding: str = "rn") -> Lanes:
    negative, radicand, exponent = unpack(format, a).normalized()
    odd = exponent & 1
    radicand, exponent = radicand >> odd, exponent + odd
    digits = format.precision + 1
    root = remainder = radicand.constant(0)
    for _ in range(digits):  # By hand: two bits of the radicand give one of the root.
        remainder, radicand = (remainder << 2) | (radicand >> 62), radicand << 2
        trial = (root << 2) | 1
        fits = remainder >= trial
        root, remainder = (root << 1) | fits.to(64), select(fits, remainder - trial, remainder)
    root = (root << 1) | (remainder != 0).to(64)
    finite = round_and_pack(
        format, Unpacked(negative, root, exponent.shift_right_signed(1) + (31 - digits)), rounding
    )
    return select(a > format.sign_bit, format.canonical_nan, select(format.is_finite(a), finite, a))


def convert(
    to_format: Format, from_format: Format, a: Lanes, rounding: str = "rn", ftz: bool = False
) -> Lanes:
    value = unpack(from_format, a, max(32, to_format.width, from_format.width))
    finite = round_and_pack(to_format, value, rounding, ftz)
    return _with_specials(
        to_format, finite, from_format.is_infinite(a), value.negative, from_format.is_nan(a)
    )


class _Wide(NamedTuple):
    """128 bits, enough for the product of two f64 significands."""

    high: Lanes
    low: Lanes

    @staticmethod
    def product(a: Lanes, b: Lanes) -> "_Wide":
        return _Wide(multiply_high(a, b), a * b)

    def plus(self, other: "_Wide") -> "_Wide":
        low = self.low + other.low
        return _Wide(self.high + other.high + (low < self.low).to(64), low)

    def negate_if(self, condition: Lanes) -> "_Wide":
        borrow = (condition & (self.low != 0)).to(64)
        return _Wide(negate_if(condition, self.high) - borrow, negate_if(condition, self.low))

    def shift_right_sticky(self, count: Lanes) -> "_Wide":
        near = (self.high << 64 - count) | (self.low >> count)
        low = select(count < 64, near, shift_right_sticky(self.high, count - 64))
        return _Wide(self.high >> count, low | ((self.low & low_mask(count)) != 0).to(64))

    def narrowed(self, negative: Lanes, exponent: Lanes) -> Unpacked:
        """This times 2^exponent, cut to its 64 leading bits."""
        excess = 64 - self.high.leading_zeros()
        return Unpacked(
            negative, (self.high << 64 - excess) | shift_right_sticky(self.low, excess), exponent + excess
        )
