"""Seeded values for the fields of a program's input."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from ptxconform.model.table import TYPE_BYTES


@dataclass(frozen=True)
class Values:
    type: str
    count: int
    draw: Callable[[Random], int]
    """Gives the bits of one value."""


def integers(type: str, count: int, low: int = 0, high: int | None = None) -> Values:
    """From `low` to `high` inclusive. Without bounds, any bits."""
    mask = (1 << 8 * TYPE_BYTES[type]) - 1
    return Values(type, count, lambda random: random.randint(low, mask if high is None else high) & mask)


def reals(type: str, count: int, low: float, high: float) -> Values:
    """With every bit of the fraction in use."""
    return Values(type, count, lambda random: _bits(type, low + (high - low) * random.random()))


def multiples(type: str, count: int, unit: float, most: int) -> Values:
    """Up to `most` units of either sign, which are few enough for sums and products to be exact."""
    return Values(type, count, lambda random: _bits(type, random.randint(-most, most) * unit))


def _bits(type: str, value: float) -> int:
    if type == "bf16":
        return _bits("f32", value) >> 16
    return int.from_bytes(struct.pack({"f16": "<e", "f32": "<f", "f64": "<d"}[type], value), "little")
