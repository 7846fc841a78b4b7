"""Reads a video instruction's modifiers, selectors and negations."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
ARITHMETIC: Mapping[str, Callable[[int, int], int]] = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": min,
    "vmax": max,
    "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
}


@dataclass(frozen=True)
class Operand:
    selector: str
    """Without its dot: `b2`, `h10`, or nothing."""
    negated: bool
    signed: bool


@dataclass(frozen=True)
class Instruction:
    opcode: str
    modifiers: frozenset[str]
    d: Operand
    a: Operand
    b: Operand
    negates_c: bool

    @cached_property
    def secondary(self) -> str:
        return "".join(self.modifiers & {"add", "min", "max"})

    @cached_property
    def operation(self) -> Callable[[int, int], int]:
        """Of every instruction but the shifts and vmad."""
        if self.opcode.startswith("vset"):
            (name,) = self.modifiers & COMPARISONS.keys()
            return lambda a, b: int(COMPARISONS[name](a, b))
        return ARITHMETIC[self.opcode.rstrip("24")]


def parse(statement: str) -> Instruction:
    form, _, rest = statement.rstrip(";").partition(" ")
    opcode, *modifiers = form.split(".")
    signs = [word == "s32" for word in modifiers if word in ("u32", "s32")]
    # A comparison has no destination type, and its result is unsigned.
    signs = [False, *signs][-3:]
    texts = [text.strip() for text in rest.split(",")]
    d, a, b = (
        Operand(text.partition(".")[2], text.startswith("-"), signed)
        for text, signed in zip(texts, signs, strict=False)
    )
    return Instruction(opcode, frozenset(modifiers), d, a, b, len(texts) == 4 and texts[3].startswith("-"))


def extend(bits: int, width: int, signed: bool) -> int:
    """The number in the low `width` bits."""
    sign = 1 << width - 1 if signed else 0
    return (bits % (1 << width) ^ sign) - sign


def clamp(value: int, width: int, signed: bool) -> int:
    low = -(1 << width - 1) if signed else 0
    return min(max(value, low), low + (1 << width) - 1)
