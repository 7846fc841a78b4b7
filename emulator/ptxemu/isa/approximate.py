"""The approximate floating-point instructions: the special function unit, and the code ptxas wraps around it.

The unit knows no subnormals, so without `.ftz` an operand is scaled into its range and the result back.
"""

from collections.abc import Callable

from ptxemu.isa.floating import BRAIN_HALVES, HALVES, elementwise
from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, newer, pure
from ptxemu.numeric import floats, nans, sfu
from ptxemu.numeric.formats import F32, F64, Format
from ptxemu.numeric.integers import join, split
from ptxemu.numeric.lanes import Lanes, select

_EXPLICIT = Since(1.4)
_TURING = Since(7.0, 75)

_TURNS_PER_RADIAN = 0x3E22F983
_MINUS_24 = 0xC1C00000
_MINUS_126 = 0xC2FC0000
_THREE_EIGHTHS = 0x3FD8000000000000


def _times_two_to(exponent: int, a: Lanes, format: Format = F32) -> Lanes:
    return floats.multiply(format, a, a.constant(format.power_of_two(exponent)))


def _range_factor(form: Form, divisor: Lanes) -> Lanes:
    """A power of two that makes both the divisor and its reciprocal normal."""
    factor = divisor.constant(F32.one)
    if (
        form.opcode == "rcp" or "full" in form
    ):  # div.approx gives zero for a huge divisor, as the manual says.
        factor = select(F32.magnitude(divisor) > F32.power_of_two(126), F32.power_of_two(-2), factor)
    return factor if "ftz" in form else select(F32.is_tiny(divisor), F32.power_of_two(24), factor)


@pure("rcp.approx{.ftz}.f32 d, a", since=_EXPLICIT)
def rcp(form: Form, a: Lanes) -> Lanes:
    if "ftz" in form:
        return sfu.rcp(a)
    factor = _range_factor(form, a)
    return floats.multiply(F32, sfu.rcp(floats.multiply(F32, a, factor)), factor)


@pure("div.approx{.ftz}.f32 d, a, b", since=_EXPLICIT)
@pure("div.full{.ftz}.f32 d, a, b", anchored=True, since=_EXPLICIT)
def div(form: Form, a: Lanes, b: Lanes) -> Lanes:
    ftz = "ftz" in form
    if "full" in form or not ftz:
        factor = _range_factor(form, b)
        a, b = floats.multiply(F32, a, factor, ftz=ftz), floats.multiply(F32, b, factor, ftz=ftz)
    return floats.multiply(F32, a, sfu.rcp(b), ftz=ftz)


def _with_subnormals(
    form: Form, unit: Callable[[Lanes], Lanes], a: Lanes, undo: Callable[[Lanes], Lanes]
) -> Lanes:
    """`undo` takes out of a result what a factor of 2^24 in the operand put in."""
    if "ftz" in form:
        return unit(a)
    tiny = F32.is_tiny(a)
    result = unit(select(tiny, _times_two_to(24, a), a))
    return select(tiny, undo(result), result)


@pure("sqrt.approx{.ftz}.f32 d, a", since=_EXPLICIT)
def sqrt(form: Form, a: Lanes) -> Lanes:
    return _with_subnormals(form, sfu.sqrt, a, lambda result: _times_two_to(-12, result))


@pure("rsqrt.approx{.ftz}.f32 d, a", since=_EXPLICIT)
def rsqrt(form: Form, a: Lanes) -> Lanes:
    return _with_subnormals(form, sfu.rsqrt, a, lambda result: _times_two_to(12, result))


@pure("lg2.approx{.ftz}.f32 d, a", since=_EXPLICIT)
def lg2(form: Form, a: Lanes) -> Lanes:
    return _with_subnormals(form, sfu.lg2, a, lambda result: floats.add(F32, result, a.constant(_MINUS_24)))


@pure("ex2.approx{.ftz}.f32 d, a", since=_EXPLICIT)
def ex2(form: Form, a: Lanes) -> Lanes:
    if "ftz" in form:
        return sfu.ex2(a)
    underflows = a > _MINUS_126  # As bits, negative numbers grow with their magnitude.
    result = sfu.ex2(select(underflows, _times_two_to(-1, a), a))
    return select(underflows, floats.multiply(F32, result, result), result)


@pure("sin.approx{.ftz}.f32 d, a", since=_EXPLICIT)
@pure("cos.approx{.ftz}.f32 d, a", since=_EXPLICIT)
def sin_or_cos(form: Form, a: Lanes) -> Lanes:
    """`.ftz` changes nothing: the unit takes a subnormal for zero in any case."""
    turns = floats.multiply(F32, a, a.constant(_TURNS_PER_RADIAN), "rz")
    return sfu.sin(turns) if form.opcode == "sin" else sfu.cos(turns)


@pure("tanh.approx.f32 d, a", since=_TURING)
def tanh(form: Form, a: Lanes) -> Lanes:
    return sfu.tanh(a)


@pure("ex2.approx.type d, a", type=HALVES, since=_TURING)
@pure("tanh.approx.type d, a", type=HALVES, since=_TURING)
@elementwise
def half_precision(form: Form, format: Format, a: Lanes) -> Lanes:
    unit = sfu.ex2 if form.opcode == "ex2" else sfu.tanh
    return floats.convert(format, F32, unit(floats.convert(F32, format, a)), "chop")


def _on_high_word(unit: Callable[[Lanes, Format], Lanes], a: Lanes) -> Lanes:
    _, high = split(a, 32)
    return join(high.constant(0), unit(high, sfu.F64_HIGH))


@pure("rcp.approx.ftz.f64 d, a", since=Since(2.1, 20))
@pure("rsqrt.approx.ftz.f64 d, a", since=Since(4.0, 20))
def gross_f64(form: Form, a: Lanes) -> Lanes:
    return _on_high_word(sfu.rcp if form.opcode == "rcp" else sfu.rsqrt, a)


@pure("rsqrt.approx.f64 d, a", since=Since(1.4, 13))
def rsqrt_f64(form: Form, a: Lanes) -> Lanes:
    """Refines the gross estimate y to y * (1 + e/2 + 3e^2/8), where e = 1 - a * y^2."""
    tiny = F64.is_tiny(a)
    scaled = select(tiny, _times_two_to(54, a, F64), a)
    y = _on_high_word(sfu.rsqrt, scaled)
    e = floats.fma(F64, scaled, floats.multiply(F64, y, y) ^ F64.sign_bit, a.constant(F64.one))
    series = floats.fma(F64, e, a.constant(_THREE_EIGHTHS), a.constant(F64.power_of_two(-1)))
    refined = floats.fma(F64, series, floats.multiply(F64, y, e), y)
    refined = select(tiny, _times_two_to(27, refined, F64), refined)
    return nans.settle(F64, select(F64.is_zero(a) | (a == F64.infinity), y, refined), a)


newer("ex2.approx.ftz.type", 90, type=BRAIN_HALVES)
newer("tanh.approx.type", 90, type=BRAIN_HALVES)
