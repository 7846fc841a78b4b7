"""Irrational functions of fractions, summed as series in integers with 400 bits after the point."""

from fractions import Fraction
from math import floor, isqrt

from ptxconform.oracle.tools.floats import floor_log2, power_of_two

_BITS = 400
_ONE = 1 << _BITS

RELATIVE_ERROR = power_of_two(-128)
"""No result here is further than this from the truth, for an operand that is an f32."""


def square_root(x: Fraction) -> Fraction:
    """Exact where the root is a float. Otherwise so near that it rounds as the root does, in every format."""
    shift = _BITS // 2 - floor_log2(x) // 2
    scaled = x * power_of_two(2 * shift)
    root = isqrt(floor(scaled))
    return Fraction(2 * root + (root * root != scaled), 2) * power_of_two(-shift)


def exp2(x: Fraction) -> Fraction:
    whole = floor(x)
    return Fraction(sum(_exponential_terms((x - whole) * _LN2)), _ONE) * power_of_two(whole)


def log2(x: Fraction) -> Fraction:
    exponent = floor_log2(x)
    significand = x / power_of_two(exponent)
    return exponent + 2 * _odd_series((significand - 1) / (significand + 1), 1) / _LN2


def tanh(x: Fraction) -> Fraction:
    """Past 64 the result is within 2**-183 of 1, so larger operands need not be told apart."""
    growth = exp2(2 * max(Fraction(-64), min(x, Fraction(64))) / _LN2)
    return (growth - 1) / (growth + 1)


def sin(x: Fraction) -> Fraction:
    terms = _exponential_terms(abs(x) % (2 * PI))
    return Fraction(sum(terms[1::4]) - sum(terms[3::4]), _ONE if x >= 0 else -_ONE)


def cos(x: Fraction) -> Fraction:
    terms = _exponential_terms(abs(x) % (2 * PI))
    return Fraction(sum(terms[0::4]) - sum(terms[2::4]), _ONE)


def _exponential_terms(x: Fraction) -> list[int]:
    """x**n / n! for n from 0, until it vanishes."""
    fixed, terms = floor(x * _ONE), [_ONE]
    while terms[-1]:
        terms.append((terms[-1] * fixed >> _BITS) // len(terms))
    return terms


def _odd_series(x: Fraction, sign: int) -> Fraction:
    """The inverse hyperbolic tangent of a small x if sign is 1, the inverse tangent if it is -1."""
    power, square, total, n = floor(x * _ONE), floor(x * x * _ONE), 0, 0
    while power:
        total += sign**n * (power // (2 * n + 1))
        power, n = power * square >> _BITS, n + 1
    return Fraction(total, _ONE)


_LN2 = 2 * _odd_series(Fraction(1, 3), 1)
PI = 16 * _odd_series(Fraction(1, 5), -1) - 4 * _odd_series(Fraction(1, 239), -1)
