"""Measures the coefficient rows behind the `.approx` instructions, by running every offset of every row."""

import base64
import lzma
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ptxconform.judging.judge import Run
from ptxconform.model.probe import Launch
from ptxconform.model.table import Field, Layout
from ptxconform.probes.tools.kernel import find_row, module
from ptxconform.recording.sfu_fit import OFFSET_BITS, OFFSETS, POINT, Bounds, Integers, Row, fit
from ptxconform.targets.base import LaunchError
from ptxconform.targets.guards import unless_strayed

Words = NDArray[np.uint32]
Apply = Callable[[Integers], Words]
"""The instruction's results on f32 operands, both as bits."""

FORMAT_VERSION = 1
_BLOCK = 256
_ONE, _HALF = 0x3F80_0000, 0x3F00_0000
_TURNS_A_RADIAN = 0xA2F983
"""The significand of 1 / 2 pi, by which `sin.approx` multiplies its operand first."""
_TANH_ROWS = [
    (exponent, bits, row)
    for exponent, bits in enumerate((0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3), start=-8)
    for row in range(1 << bits)
]
"""Each binade from 2^-8 to 8 is divided among 2^bits rows."""


def _positions(row: int) -> Integers:
    return (row << OFFSET_BITS) + OFFSETS


def _fixed_point(numerators: Integers) -> Integers:
    """The f32 bits of n / 2^23. Zero is a special operand, so a number that is cut to zero stands for it."""
    values = np.maximum(np.ldexp(numerators.astype(np.float32), -23), np.float32(2**-30))
    return values.view(np.uint32).astype(np.int64)


def _rcp(row: int, apply: Apply) -> Bounds:
    """With twice the rows in a binade, only even offsets occur."""
    even = OFFSETS[::2]
    bounds = Bounds.of(apply(_ONE + (_positions(row)[::2] >> 1)))
    return Bounds(even, bounds.low, bounds.high)


def _sqrt(row: int, apply: Apply) -> Bounds:
    return Bounds.of(apply(_ONE + _positions(row)))


def _rsqrt(row: int, apply: Apply) -> Bounds:
    bounds = _sqrt(row, apply)
    return bounds if row else bounds.without_first()  # the result for 1 bypasses the rows


def _ex2(row: int, apply: Apply) -> Bounds:
    return Bounds.of(apply(_fixed_point(_positions(row))))


def _lg2(row: int, apply: Apply) -> Bounds:
    """The binades above and below 1 each show low bits that the other cuts off."""

    def binade(first: int, exponent: int) -> Bounds:
        results = apply(first + _positions(row))
        magnitude, negative = Bounds.of(results), results >> 31 == 1
        low, high = magnitude.low, magnitude.high | 15  # the unit drops four bits
        # A negative total is complemented, not negated.
        low, high = np.where(negative, ~high, low), np.where(negative, ~low, high)
        return Bounds(OFFSETS, low - (exponent << POINT), high - (exponent << POINT))

    above = binade(_ONE, 0)
    return binade(_HALF, -1) + (above if row else above.without_first())


def _sin(row: int, apply: Apply) -> Bounds:
    """The least angle that is reduced to each position."""
    return Bounds.of(apply(_fixed_point(-(-(_positions(row) << 24) // _TURNS_A_RADIAN))))


def _tanh(row: int, apply: Apply) -> Bounds:
    exponent, bits, within = _TANH_ROWS[row]
    return Bounds.of(apply(_ONE + (exponent << 23) + (_positions(within) << 23 - OFFSET_BITS - bits)))


@dataclass(frozen=True)
class Function:
    form: str
    rows: int
    bounds: Callable[[int, Apply], Bounds]


FUNCTIONS = {
    "rcp": Function("rcp.approx.ftz.f32", 128, _rcp),
    "rsqrt": Function("rsqrt.approx.ftz.f32", 128, _rsqrt),
    "sqrt": Function("sqrt.approx.ftz.f32", 128, _sqrt),
    "ex2": Function("ex2.approx.ftz.f32", 64, _ex2),
    "lg2": Function("lg2.approx.ftz.f32", 64, _lg2),
    "sin": Function("sin.approx.ftz.f32", 64, _sin),
    "tanh": Function("tanh.approx.f32", len(_TANH_ROWS), _tanh),
}


@dataclass(frozen=True)
class Misfit:
    reason: str
    results: str = ""
    """For study once the card is gone: u32 differences of neighbours, under xz, as base64."""


def measure(function: Function, row: int, run: Run) -> Row | Misfit:
    """Raises LaunchError where the card cannot run the instruction."""
    seen: list[Words] = []

    def apply(operands: Integers) -> Words:
        data, grid = operands.astype("<u4").tobytes(), (len(operands) // _BLOCK, 1, 1)
        first, second = (
            unless_strayed(
                run(Launch(_kernel(function.form), grid, (_BLOCK, 1, 1), 0, data, poison * len(data)))
            )
            for poison in (b"\xa5", b"\x5a")
        )
        if first != second:
            raise LaunchError(f"table entry {row} changed between runs")
        seen.append(np.frombuffer(first, "<u4"))
        return seen[-1]

    if found := fit(function.bounds(row, apply)):
        return found
    differences = np.diff(np.concatenate(seen), prepend=np.uint32(0))
    packed = base64.b64encode(lzma.compress(differences.tobytes(), preset=1)).decode()
    return Misfit(f"no coefficients give the results of table entry {row}", packed)


@cache
def _kernel(form: str) -> str:
    layout = Layout.of([Field("a", "f32")])
    body = [".reg .f32 %a, %d;", "ld.global.f32 %a, [%in];", f"{form} %d, %a;", "st.global.f32 [%out], %d;"]
    return module(f"the rows behind {form}", "7.1", [*find_row(layout, layout), *body])
