"""Floating-point programs, on exact fractions. Each rounding that a program makes is written out."""

from collections.abc import Iterable
from fractions import Fraction
from math import floor, lcm
from operator import mul

from ptxconform.errors import SuiteError
from ptxconform.oracle.families.program.rows import Integers, Reals, Reference, Row, by_name, lines
from ptxconform.oracle.tools.floats import BF16, F16, F32, F64, Format, power_of_two
from ptxconform.oracle.tools.reals import square_root


def rounded(value: Fraction | int, mode: str = "rn", to: Format = F32) -> Fraction:
    return to.value(to.round(value, mode))


def sum_in_any_order(terms: Iterable[Fraction]) -> Fraction:
    """Refuses terms of which some partial sum might be no f32, so that order and fusing cannot matter."""
    units, scale = _in_units(list(terms))
    _require_exact(sum(map(abs, units)))
    return Fraction(sum(units), scale)


def _in_units(values: Reals | Integers) -> tuple[Integers, int]:
    scale = lcm(*(value.denominator for value in values))
    return [int(value * scale) for value in values], scale


def _require_exact(units: int) -> None:
    if units > 1 << 24:
        raise SuiteError("a program's inputs are too wide for its sum to be exact in every order")


def kahan_sum(x: Reals) -> Row:
    def compensated(terms: Reals) -> tuple[Fraction, Fraction]:
        total = lost = Fraction(0)
        for term in terms:
            corrected = rounded(term - lost)
            before, total = total, rounded(total + corrected)
            lost = rounded(rounded(total - before) - corrected)
        return total, lost

    return list(zip(*(compensated(x[thread::64]) for thread in range(64)), strict=True))


def dot_f64(x: Reals, y: Reals) -> Row:
    sums = [Fraction(0)] * 64
    for i, product in enumerate(map(mul, x, y)):
        sums[i % 64] = rounded(sums[i % 64] + product, to=F64)
    while half := len(sums) // 2:
        sums = [rounded(sums[i] + sums[i + half], to=F64) for i in range(half)]
    return [sums]


_LOG2_E, _EPSILON = rounded(Fraction("1.442695")), rounded(Fraction("1e-5"))
_POWER_SERIES = [rounded(Fraction(term)) for term in ("0.0781", "0.2262", "0.6957", "1")]


def _shares(scores: Reals) -> Reals:
    """The programs' stand-in for exp(score - the highest score): a cubic, cut to a multiple of 2**-16."""
    shares, highest = [], max(scores)
    for score in scores:
        power = max(rounded(rounded(score - highest) * _LOG2_E), Fraction(-30))
        part, series = rounded(power - floor(power)), Fraction(0)
        for term in _POWER_SERIES:
            series = rounded(series * part + term)
        shares.append(rounded(series * power_of_two(floor(power)) + 128) - 128)
    return shares


def softmax(x: Reals) -> Row:
    shares = _shares(x)
    total = sum_in_any_order(shares)
    return [[rounded(share / total) for share in shares]]


def layer_norm(x: Reals, gain: Reals, bias: Reals) -> Row:
    mean = sum_in_any_order(x) / len(x)
    variance = rounded(sum_in_any_order(each**2 for each in x) / len(x) - mean**2)
    deviation = rounded(square_root(rounded(variance + _EPSILON)))
    normal = [rounded(rounded(each - mean) / deviation) for each in x]
    return [[rounded(each * scale + shift) for each, scale, shift in zip(normal, gain, bias, strict=True)]]


def attention(q: Reals, k: Reals, v: Reals) -> Row:
    y = []
    for place, query in enumerate(lines(q, 16)):
        shares = _shares([sum_in_any_order(map(mul, query, key)) for key in lines(k, 16)[: place + 1]])
        total = sum_in_any_order(shares)
        y += [rounded(sum_in_any_order(map(mul, shares, v[column::16])) / total) for column in range(16)]
    return [y]


def quantise(x: Reals) -> Row:
    scale = rounded(127 / max(map(abs, x)))
    return [[round(rounded(each * scale)) for each in x]]


def half_polynomial(x: Reals) -> Row:
    y = x
    for term in (1, 2, 3):
        y = [rounded(product + term, to=F16) for product in map(mul, y, x)]
    return y, [rounded(each, to=BF16) for each in y]


def gemm(a: Reals | Integers, b: Reals | Integers) -> Row:
    """a times the transpose of b, both 32 by 64."""
    (left, left_scale), (right, right_scale) = _in_units(a), _in_units(b)
    _require_exact(64 * max(map(abs, left)) * max(map(abs, right)))
    sums = [sum(map(mul, row, column)) for row in lines(left, 64) for column in lines(right, 64)]
    return [[Fraction(each, left_scale * right_scale) for each in sums]]


_TAPS = [Fraction(tap) for tap in "1 -2 0.5  3 4 -1  -0.25 2 5".split()]


def convolution(x: Reals) -> Row:
    def filtered(plane: Reals, row: int, column: int) -> Fraction:
        around = [(row + down, column + right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
        values = [plane[8 * i + j] if 0 <= i < 6 and 0 <= j < 8 else 0 for i, j in around]
        return sum_in_any_order(map(mul, _TAPS, values))

    return [[filtered(plane, *divmod(place, 8)) for plane in lines(x, 48) for place in range(48)]]


def mandelbrot(re: Reals, im: Reals) -> Row:
    def steps(real: Fraction, imaginary: Fraction) -> int:
        x = y = Fraction(0)
        for step in range(24):
            square = rounded(y * y)
            if rounded(x * x + square) > 4:
                return step
            x, y = rounded(rounded(x * x - square) + real), rounded(2 * x * y + imaginary)
        return 24

    return [list(map(steps, re, im))]


def interval(x: Reals, terms: Reals) -> Row:
    def polynomial(at: Fraction, mode: str) -> Fraction:
        total = Fraction(0)
        for term in terms:
            total = rounded(rounded(total * at, mode) + term, mode)
        return total

    return [[polynomial(at, mode) for at in x] for mode in ("rm", "rn", "rp")]


def rounding_modes(x: Reals, y: Reals) -> Row:
    def results(a: Fraction, b: Fraction) -> tuple[Fraction, Fraction, int]:
        root = rounded(rounded(square_root(rounded(a / b, "rz")), "rp") + a)
        wide = rounded(rounded(rounded(root / b, "rm", F64) ** 2, "rp", F64) + a, to=F64)
        narrow = rounded(rounded(rounded(wide, "rz") * a + b, "rz") + root)
        return wide, narrow, floor(rounded(narrow * -100))

    return list(zip(*map(results, x, y), strict=True))


REFERENCES: dict[str, Reference] = {
    **by_name(kahan_sum, dot_f64, softmax, layer_norm, attention, quantise, half_polynomial),
    **by_name(convolution, mandelbrot, interval, rounding_modes),
    **dict.fromkeys("gemm_f32 gemm_f16 gemm_tf32 gemm_bf16 gemm_s8 pipelined_gemm".split(), gemm),
}
