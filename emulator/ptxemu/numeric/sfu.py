"""The special function unit, which is behind every `.approx` instruction.

Each function reduces its operand to a row number and a 17-bit offset, evaluates that row's parabola in fixed
point, and cuts the result to a float without rounding. Subnormals count as zeros, except in `tanh`.
"""

from itertools import accumulate

from ptxemu.numeric.formats import F32, Format
from ptxemu.numeric.integers import is_negative, negate_if
from ptxemu.numeric.lanes import Lanes, select
from ptxemu.numeric.rounding import Unpacked, round_and_pack, unpack
from ptxemu.numeric.sfu_rows import Columns, Rows

F64_HIGH = Format("the high word of f64", 32, 11, 20)

POINT = 40
"""A row's value has this many fraction bits."""
OFFSET_BITS = 17
TANH_FIRST_BINADE = -8
TANH_ROW_BITS = (0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3)
"""Each binade from the first up is divided among 2^bits rows."""

_ONE = 1 << POINT
_FRACTION = (1 << 23) - 1
_TANH_FIRST_ROWS = (0, *accumulate(1 << bits for bits in TANH_ROW_BITS[:-1]))


def square(x: Lanes) -> Lanes:
    """Nearly x^2 / 2^19, for 17 bits. The squarer leaves out each partial product that weighs under 2^19."""
    top = x >> 10
    total = (top * (top + ((x >> 9) & 1))) << 1
    for bit in range(2, 9):
        total += ((x >> bit) & 1) * (x >> 18 - bit)
    return total


def _evaluate(columns: Columns, position: Lanes) -> Lanes:
    """`position` is a row number above an offset. The result has 64 bits, POINT of them a fraction."""
    row, x = position >> OFFSET_BITS, position & (1 << OFFSET_BITS) - 1
    constant, linear, quadratic = (row.lookup(column, 64) for column in columns)
    return constant + linear * x.to(64) + quadratic * square(x).to(64)


def _pack(format: Format, value: Lanes, scale: Lanes | int = 0, negative: Lanes | None = None) -> Lanes:
    exponent = value.constant(scale) if isinstance(scale, int) else scale.to(64, signed=True)
    negative = value.constant(0, 1) if negative is None else negative
    return round_and_pack(format, Unpacked(negative, value, exponent - POINT), "chop", ftz=True)


def _fields(format: Format, a: Lanes) -> tuple[Lanes, Lanes]:
    """The unbiased exponent, and the fraction as 23 bits."""
    exponent = (format.magnitude(a) >> format.fraction_bits) - format.bias
    return exponent, (a << 23 - format.fraction_bits) & _FRACTION


def _fixed_point(a: Lanes, fraction_bits: int) -> Lanes:
    """The low 32 bits of floor(|a| * 2^fraction_bits)."""
    _, significand, exponent = unpack(F32, a, 32)
    shift = exponent + fraction_bits
    return select(is_negative(shift), significand >> -shift, significand << shift)


def _positive_only(format: Format, a: Lanes, result: Lanes, at_zero: Lanes | int, at_infinity: int) -> Lanes:
    result = select(
        a < format.infinity, result, select(a == format.infinity, at_infinity, format.canonical_nan, 32)
    )
    return select(format.is_tiny(a), at_zero, result)


def rcp(a: Lanes, rows: Rows, format: Format = F32) -> Lanes:
    exponent, fraction = _fields(format, a)
    magnitude = _pack(
        format, _evaluate(rows["rcp"], fraction << 1), -exponent
    )  # Infinity's underflows to zero.
    magnitude = select(format.is_tiny(a), format.infinity, magnitude)
    return select(format.is_nan(a), format.canonical_nan, format.sign(a) | magnitude)


def _root_position(format: Format, a: Lanes) -> tuple[Lanes, Lanes]:
    """The roots have rows for two binades, and halve the exponent."""
    exponent, fraction = _fields(format, a)
    return ((exponent & 1) << 23) | fraction, exponent.shift_right_signed(1)


def rsqrt(a: Lanes, rows: Rows, format: Format = F32) -> Lanes:
    position, scale = _root_position(format, a)
    result = _pack(format, select(position == 0, _ONE, _evaluate(rows["rsqrt"], position)), -scale)
    return _positive_only(format, a, result, format.sign(a) | format.infinity, 0)


def sqrt(a: Lanes, rows: Rows) -> Lanes:
    position, scale = _root_position(F32, a)
    return _positive_only(
        F32, a, _pack(F32, _evaluate(rows["sqrt"], position), scale), F32.sign(a), F32.infinity
    )


def lg2(a: Lanes, rows: Rows) -> Lanes:
    exponent, fraction = _fields(F32, a)
    total = _evaluate(rows["lg2"], fraction) + (exponent.to(64, signed=True) << POINT)
    negative = is_negative(total)
    result = select(a == F32.one, 0, _pack(F32, select(negative, ~total, total) & ~15, negative=negative))
    return _positive_only(F32, a, result, F32.sign_bit | F32.infinity, F32.infinity)


def ex2(a: Lanes, rows: Rows) -> Lanes:
    fixed = _fixed_point(F32.magnitude(a).minimum(F32.power_of_two(8) - 1), 23)
    # A negative operand is complemented, not negated, unless it is a whole number.
    fixed = negate_if(is_negative(a), fixed) - (is_negative(a) & ((fixed & _FRACTION) != 0)).to(32)
    result = _pack(F32, _evaluate(rows["ex2"], fixed & _FRACTION), fixed.shift_right_signed(23))
    return select(F32.is_nan(a), F32.canonical_nan, result)


def _sine(a: Lanes, rows: Rows, quarter_turns: int, flip: Lanes, at_zero: Lanes | int) -> Lanes:
    angle = _fixed_point(a, 25) + (quarter_turns << 23)
    position = select(angle.bit(23), ~angle, angle) & _FRACTION
    result = _pack(F32, _evaluate(rows["sin"], position), negative=angle.bit(24) ^ flip)
    return select(F32.is_tiny(a), at_zero, select(F32.is_finite(a), result, F32.canonical_nan))


def sin(turns: Lanes, rows: Rows) -> Lanes:
    return _sine(turns, rows, 0, is_negative(turns), F32.sign(turns))


def cos(turns: Lanes, rows: Rows) -> Lanes:
    return _sine(turns, rows, 1, turns.constant(0, 1), F32.one)


def tanh(a: Lanes, rows: Rows) -> Lanes:
    exponent, fraction = _fields(F32, a)
    binade = exponent - TANH_FIRST_BINADE
    within = fraction >> (23 - OFFSET_BITS) - binade.lookup(TANH_ROW_BITS, 32)
    position = (binade.lookup(_TANH_FIRST_ROWS, 32) << OFFSET_BITS) + within
    magnitude = select(binade < len(TANH_ROW_BITS), _pack(F32, _evaluate(rows["tanh"], position)), F32.one)
    return select(F32.is_nan(a), F32.canonical_nan, select(is_negative(binade), a, F32.sign(a) | magnitude))
