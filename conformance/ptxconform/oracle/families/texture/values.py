"""What a texture fetch makes of the texels it has found: conversion, blending, and the leeway of both."""

import math
from collections.abc import Sequence
from fractions import Fraction

from ptxconform.model.answers import Answer, Certainty, unspecified, within
from ptxconform.model.images import Image
from ptxconform.oracle.tools.floats import (
    F16,
    F32,
    FORMATS,
    Format,
    floor_log2,
    power_of_two,
    round_to_integer,
)
from ptxconform.oracle.tools.texels import channel_width, integer

Weighted = Sequence[tuple[int, int]]
"""Pairs of a weight and one channel's raw bits. The weights add up to 256."""

# Cards take normalized integers through 16 bits of fixed point, which no manual mentions.
_FIXED_POINT_STEP = Fraction(1, 1 << 14)


def border(image: Image) -> list[int]:
    """The border colour in the texel's format."""
    assert image.sampler
    colour = [F32.round(Fraction(each)) for each in image.sampler.border[: image.channels]]
    width = channel_width(image)
    if image.type == "f16":
        return [F16.round(F32.value(bits), "rz") for bits in colour]
    if _normalizes(image):
        return [_quantize(image, F32.value(bits)) % (1 << width) for bits in colour]
    return [bits % (1 << width) for bits in colour]


def convert(image: Image, bits: int, result: str) -> Answer:
    """One unfiltered channel, as the instruction's result type."""
    if result in ("u32", "s32"):
        return integer(image, bits) % (1 << 32)
    if image.type == result:
        return bits
    slack = _FIXED_POINT_STEP if _normalizes(image) else Fraction(0)
    return _near(_value(image, bits), slack, FORMATS[result], "the manual leaves a texel's conversion open")


def blend(image: Image, texels: Weighted, result: str, axes: int) -> Answer:
    """One filtered channel. `texels` includes those that another rounding of the weights would reach.

    The programming guide fixes only that weights have eight fraction bits. Two ways to round them differ
    by under 3/256 of the texels' spread for each of the `axes` that are blended.
    """
    if image.type in FORMATS and (bits := _extreme_blend(FORMATS[image.type], texels)) is not None:
        bits = _reformat(bits, FORMATS[image.type], FORMATS[result])
        return unspecified(bits, "filtering of NaNs, infinities, subnormals and -0")
    values = [_value(image, bits) for _, bits in texels]
    if image.type in FORMATS:
        value, lossless = _float_blend(FORMATS[image.type], texels)
        step = max(map(abs, values)) * power_of_two(1 - FORMATS[image.type].fraction_bits)
    else:
        value, lossless, step = _integer_blend(image, texels), True, _FIXED_POINT_STEP
    slack = (max(values) - min(values)) * Fraction(3 * axes, 256) + step
    certainty = Certainty.KNOWN if lossless else Certainty.UNKNOWN
    return _near(value, slack, FORMATS[result], "the rounding in linear filtering is left open", certainty)


def _near(
    value: Fraction, slack: Fraction, result: Format, reason: str, certainty: Certainty = Certainty.KNOWN
) -> Answer:
    """A half result is the f32 result rounded again."""
    bits = result.round(F32.value(F32.round(value)))
    low, high = result.round(value - slack, "rm"), result.round(value + slack, "rp")
    return bits if low == high else within(bits, low, high, reason, certainty)


def _normalizes(image: Image) -> bool:
    return bool(image.sampler and image.sampler.normalized_reads)


def _magnitude_bits(image: Image) -> int:
    return channel_width(image) - image.type.startswith("s")


def _value(image: Image, bits: int) -> Fraction:
    if image.type in FORMATS:
        return FORMATS[image.type].value(bits)
    return max(Fraction(integer(image, bits), (1 << _magnitude_bits(image)) - 1), Fraction(-1))


def _quantize(image: Image, value: Fraction) -> int:
    bits = _magnitude_bits(image)
    value = max(Fraction(-1 if image.type.startswith("s") else 0), min(value, Fraction(1)))
    fixed = math.trunc(abs(value) * (1 << bits + 4))
    magnitude = (fixed * ((1 << bits) - 1) + (1 << bits + 3) - 1) >> bits + 4
    return -magnitude if value < 0 else magnitude


def _integer_blend(image: Image, texels: Weighted) -> Fraction:
    total = sum(weight * integer(image, bits) for weight, bits in texels)
    if image.type == "u8":
        return Fraction((257 * total + 128) >> 8, 65535)
    if image.type == "u16":
        return Fraction((total + 128) >> 8, 65535)
    fixed = total + ((257 * (total >> 4) + 1024) >> 11) if image.type == "s8" else (total + 128) >> 8
    return max(Fraction(fixed, 32767), Fraction(-1))


def _float_blend(format: Format, texels: Weighted) -> tuple[Fraction, bool]:
    """The blend, and whether the texels lie too close for the unit's alignment of them to lose a bit.

    How it aligns them is known only roughly: it keeps about four bits below the largest one's last.
    """
    terms = [(weight, format.value(bits)) for weight, bits in texels if weight and not format.is_zero(bits)]
    if not terms:
        return Fraction(0), True
    top = max(floor_log2(value) for _, value in terms)
    unit = top - format.fraction_bits - 4
    total = sum(weight * round_to_integer(value, "rz", unit) for weight, value in terms)
    # Partial sums keep 28 bits, of which the weights may take 8.
    safe = power_of_two(max(unit, top - 20))
    lossless = all(value % safe == 0 for _, value in terms)
    return format.value(format.round(total * power_of_two(unit - 8), "rna")), lossless


def _extreme_blend(format: Format, texels: Weighted) -> int | None:
    """The result where the texels are not all ordinary numbers, else None."""
    flushes = format is F32
    if not any(
        not format.is_finite(bits) or bits == format.sign or (flushes and format.is_subnormal(bits))
        for _, bits in texels
    ):
        return None
    used = [(weight, format.flush(bits) if flushes else bits) for weight, bits in texels if weight]
    infinities = {bits for _, bits in used if format.is_infinite(bits)}
    if len(infinities) > 1 or any(format.is_nan(bits) for _, bits in used):
        return format.canonical_nan
    if infinities:
        return infinities.pop()
    if all(bits == format.sign for _, bits in used):
        return format.sign
    bits = format.round(_float_blend(format, used)[0])
    return format.flush(bits) if flushes else bits


def _reformat(bits: int, source: Format, result: Format) -> int:
    if source.is_nan(bits):
        return result.canonical_nan
    magnitude = result.infinity if source.is_infinite(bits) else result.round(source.value(bits))
    return result.with_sign(magnitude, source.is_negative(bits))
