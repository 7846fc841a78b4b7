"""The one place where rounding is defined, for every format and mode.

A mode is "rn" (to nearest even), "rna" (to nearest, ties away from zero), "rz", "rm", "rp", or "chop", which
is "rz" but overflows to infinity.
"""

from typing import NamedTuple

from ptxemu.numeric.formats import Format
from ptxemu.numeric.integers import is_negative, low_mask
from ptxemu.numeric.lanes import Lanes, select


class Unpacked(NamedTuple):
    """The number significand * 2^exponent. Both have the same width, and the exponent is signed.

    Where bits were lost, the significand has at least two more than the format it is meant for, and its
    lowest is set ("sticky"), so that it rounds as the exact value would.
    """

    negative: Lanes
    significand: Lanes
    exponent: Lanes

    def normalized(self) -> "Unpacked":
        """With the leading one in the top bit."""
        zeros = self.significand.leading_zeros()
        return Unpacked(self.negative, self.significand << zeros, self.exponent - zeros)


def unpack(format: Format, a: Lanes, width: int = 64) -> Unpacked:
    """An infinity or NaN is read as if its exponent were an ordinary one."""
    magnitude = format.magnitude(a).to(width)
    if format.padding:
        magnitude >>= format.padding
    binade = (magnitude >> format.fraction_bits).maximum(1) - 1
    significand = magnitude - (binade << format.fraction_bits)
    return Unpacked(is_negative(a), significand, binade + (1 - format.bias - format.fraction_bits))


def shift_right_sticky(a: Lanes, count: Lanes) -> Lanes:
    return (a >> count) | ((a & low_mask(count)) != 0).to(a.width)


def _is_outward(rounding: str, negative: Lanes) -> Lanes:
    """Whether "rm" or "rp" leads away from zero."""
    return negative if rounding == "rm" else ~negative


def shift_right_rounding(magnitude: Lanes, count: Lanes, negative: Lanes, rounding: str) -> Lanes:
    """magnitude / 2^count, rounded to an integer. The count may be 0, or past the width."""
    kept = magnitude >> count
    if rounding in ("rz", "chop"):
        return kept
    if rounding in ("rm", "rp"):
        increment = _is_outward(rounding, negative) & ((kept << count) != magnitude)
    else:
        increment = (magnitude >> count - 1).bit(0)
        if rounding == "rn":
            increment &= kept.bit(0) | ((magnitude & low_mask(count - 1)) != 0)
    return kept + increment.to(kept.width)


def round_and_pack(format: Format, value: Unpacked, rounding: str = "rn", ftz: bool = False) -> Lanes:
    """With `ftz`, a value that rounds below the least normal, were the exponent unlimited, becomes zero."""
    negative, significand, exponent = value.normalized()
    width = significand.width
    # Binade 0 holds the least normal numbers, and the subnormals, which share their spacing.
    binade = exponent + (width - 2 + format.bias)
    spacing = binade.maximum(-1 if ftz else 0, signed=True)
    rounded = shift_right_rounding(
        significand, spacing - binade + (width - format.precision), negative, rounding
    )

    # The leading one, and any carry out of the rounding, add themselves to the exponent field.
    magnitude = (spacing.minimum(2 * format.bias, signed=True) << format.fraction_bits) + rounded
    vanishes = significand == 0
    if ftz:
        vanishes |= binade.less(-1, signed=True) | (magnitude < 1 << format.fraction_bits)
    if format.padding:
        magnitude <<= format.padding

    ceiling: Lanes | int = format.greatest if rounding == "rz" else format.infinity
    if rounding in ("rm", "rp"):
        ceiling = select(_is_outward(rounding, negative), format.infinity, format.greatest, width)
    return format.signed(negative, select(vanishes, 0, magnitude.minimum(ceiling)).to(format.width))
