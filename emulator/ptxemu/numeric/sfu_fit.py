"""The layout of the special function unit's rows, and rows of our own for where a card's are not at hand.

These keep the manual's error bounds, but do not give the card's bits. They are fitted in decimal arithmetic,
which gives the same digits on every host.
"""

from collections.abc import Callable
from decimal import Context, Decimal, localcontext

Row = tuple[int, int, int]
"""C0, C1 and C2 of C0 + C1 * x + C2 * square(x)."""

POINT = 40
"""A row's value has this many fraction bits."""
OFFSET_BITS = 17
TANH_FIRST_BINADE = -8
TANH_ROW_BITS = (0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3)
"""Each binade from the first up is divided among 2^bits rows."""

_SQUARE_SCALE = 1 << 19
_SQUARER_LOSS = 4
"""square(x) is below x^2 / 2^19 by up to twice this."""
_STEPS = 16
_HALF_PI = Decimal("1.5707963267948966192313216916")


def _quarter_sine(x: Decimal) -> Decimal:
    """Angles are cut to 2^-23 of a quarter turn, so each stands for the middle of its step."""
    angle = term = total = (x + Decimal(2) ** -24) * _HALF_PI
    for power in range(3, 25, 2):
        term *= -angle * angle / (power * (power - 1))
        total += term
    return total


_FUNCTIONS: dict[str, tuple[Callable[[Decimal], Decimal], list[tuple[float, float, int]]]] = {
    "rcp": (lambda x: 1 / x, [(1, 2, 128)]),
    "rsqrt": (lambda x: 1 / x.sqrt(), [(1, 2, 64), (2, 4, 64)]),
    "sqrt": (Decimal.sqrt, [(1, 2, 64), (2, 4, 64)]),
    "ex2": (lambda x: 2**x, [(0, 1, 64)]),
    "lg2": (lambda x: x.ln() / Decimal(2).ln(), [(1, 2, 64)]),
    "sin": (_quarter_sine, [(0, 1, 64)]),
    "tanh": (
        lambda x: 1 - 2 / ((2 * x).exp() + 1),
        [(2.0**at, 2.0 ** (at + 1), 1 << bits) for at, bits in enumerate(TANH_ROW_BITS, TANH_FIRST_BINADE)],
    ),
}
"""Each function, and the intervals that its rows divide evenly: from, to, and how many rows."""

ROW_COUNTS = {name: sum(count for *_, count in intervals) for name, (_, intervals) in _FUNCTIONS.items()}


def fit(name: str) -> list[Row]:
    function, intervals = _FUNCTIONS[name]
    rows = []
    with localcontext(Context(prec=24, rounding="ROUND_HALF_EVEN", Emin=-999, Emax=999, traps=[])):
        for start, end, count in intervals:
            step = Decimal(end - start) / (count * _STEPS)
            values = [function(Decimal(start) + at * step) * (1 << POINT) for at in range(count * _STEPS + 1)]
            rows += [_parabola(values[at : at + _STEPS + 1]) for at in range(0, count * _STEPS, _STEPS)]
    if name in ("sin", "lg2"):
        rows[0] = (0, *rows[0][1:])  # So that the sine of a tiny angle is 0, and lg2(2) is 1.
    return rows


def _parabola(values: list[Decimal]) -> Row:
    """Through samples near the Chebyshev nodes, then lifted by half of what the unit cuts off."""
    offsets = [(at << OFFSET_BITS) // _STEPS for at in range(_STEPS + 1)]
    (x0, y0), (x1, y1), (x2, y2) = ((offsets[at], values[at]) for at in (1, _STEPS // 2, _STEPS - 1))
    curvature = ((y2 - y1) / (x2 - x1) - (y1 - y0) / (x1 - x0)) / (x2 - x0)
    chord = (y2 - y0) / (x2 - x0)
    linear = round(chord - curvature * (x0 + x2))
    quadratic = round((chord - linear) / (x0 + x2) * _SQUARE_SCALE)  # This makes up for rounding `linear`.
    misses = [
        y - linear * x - quadratic * (x * x // _SQUARE_SCALE) for x, y in zip(offsets, values, strict=True)
    ]
    half_last_place = 1 << max(int(min(values)).bit_length() - 25, 0)
    return (
        round((min(misses) + max(misses)) / 2) + quadratic * _SQUARER_LOSS + half_last_place,
        linear,
        quadratic,
    )
