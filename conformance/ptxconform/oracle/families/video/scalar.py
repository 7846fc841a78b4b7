"""The scalar video instructions. ptxas expands them, and its expansions depart from the manual.

One evaluation serves both: with every departure it gives the card's answer, and with none the manual's.
"""

from collections.abc import Set
from enum import StrEnum

from ptxconform.model.answers import MANUAL, Answer, by_compiler, or_manual
from ptxconform.oracle.families.video.syntax import Instruction, Operand, clamp, extend

_SHIFTS = ("vshl", "vshr")


class Departure(StrEnum):
    NEGATIVE_TO_TOP = ".sat into a byte or half-word takes a negative result to the top of the range"
    NO_UPPER_LIMIT = ".sat to .u32 has no upper limit"
    SHIFT_CLAMPS_TO_WORD = "a shift's .sat clamps to 32 bits, even into a byte or half-word"
    WIDE_SHIFT = "a left shift without .sat keeps 64 bits, not 34"
    CUT_TO_WORD = "a secondary min or max sees the result's low 32 bits, sign-extended"
    UNSIGNED_COMPARISON = "an unsigned secondary min or max ranks a negative result above every c"
    SIGNED_LIKE_A = "vset reads c with the type of a"
    UPPER_HALF_IN_PLACE = "a merge into .h1 takes the result's upper half"
    SIGNED_FACTORS = "vmad reads a whole .u32 factor as signed"
    SIGNED_ADDEND = "vmad sign-extends c, even in the unsigned form"


_CARD = frozenset(Departure)
"""Those of ptxas 13.0, which compiled the bundled recording."""
_LATER = _CARD - {Departure.UPPER_HALF_IN_PLACE}
"""Those of ptxas 13.5."""


def answer(instruction: Instruction, a: int, b: int, c: int) -> Answer:
    bits, manual = evaluate(instruction, a, b, c), evaluate(instruction, a, b, c, frozenset())
    if instruction.d.selector == "h1" and (later := evaluate(instruction, a, b, c, _LATER)) != bits:
        results = {"ptxas 13.0": bits, "ptxas 13.5": later, MANUAL: manual}
        return by_compiler(f"with ptxas 13.0, {Departure.UPPER_HALF_IN_PLACE}", results)
    if bits == manual:
        return bits
    causes = (each for each in Departure if evaluate(instruction, a, b, c, _CARD - {each}) != bits)
    return or_manual(bits, manual, f"on the card, {next(causes, 'several steps depart from the manual')}")


def evaluate(instruction: Instruction, a: int, b: int, c: int, departures: Set[Departure] = _CARD) -> int:
    a, b = _extract(a, instruction.a), _extract(b, instruction.b)
    if instruction.opcode == "vmad":
        return _multiply_add(instruction, a, b, c, departures) % 2**32
    t = (
        _shift(instruction, a, b, departures)
        if instruction.opcode in _SHIFTS
        else instruction.operation(a, b)
    )
    if "sat" in instruction.modifiers:
        t = _saturate(instruction, t, departures)
    if instruction.secondary == "add":
        t += c
    elif instruction.secondary:
        t = _min_or_max(instruction, t, c, departures)
    elif instruction.d.selector:
        start, width = _part(instruction.d)
        mask = (1 << width) - 1 << start
        in_place = instruction.d.selector == "h1" and Departure.UPPER_HALF_IN_PLACE in departures
        t = (t if in_place else t << start) & mask | c & ~mask
    return t % 2**32


def _part(operand: Operand) -> tuple[int, int]:
    """The first bit and the width of what an operand selects."""
    if not operand.selector:
        return 0, 32
    width = 8 if operand.selector[0] == "b" else 16
    return width * int(operand.selector[1]), width


def _extract(word: int, operand: Operand) -> int:
    start, width = _part(operand)
    return extend(word >> start, width, operand.signed)


def _shift(instruction: Instruction, a: int, b: int, departures: Set[Departure]) -> int:
    count = min(b, 32) if "clamp" in instruction.modifiers else b % 32
    if instruction.opcode == "vshr":
        return a >> count
    wide = Departure.WIDE_SHIFT in departures and "sat" not in instruction.modifiers
    return extend(a << count, 64 if wide else 34, signed=True)


def _saturate(instruction: Instruction, t: int, departures: Set[Departure]) -> int:
    (_, width), signed = _part(instruction.d), instruction.d.signed
    if instruction.opcode in _SHIFTS:
        return clamp(t, 32 if Departure.SHIFT_CLAMPS_TO_WORD in departures else width, signed)
    if width < 32 and t < 0 and Departure.NEGATIVE_TO_TOP in departures:
        return (1 << width - signed) - 1
    if width == 32 and not signed and Departure.NO_UPPER_LIMIT in departures:
        return max(t, 0)
    return clamp(t, width, signed)


def _min_or_max(instruction: Instruction, t: int, c: int, departures: Set[Departure]) -> int:
    opcode, signed = instruction.opcode, instruction.d.signed
    cuts = opcode in ("vadd", "vsub") or (opcode in _SHIFTS and "sat" in instruction.modifiers)
    if cuts and Departure.CUT_TO_WORD in departures:
        t = extend(t, 32, signed=True)
    if opcode == "vset" and Departure.SIGNED_LIKE_A in departures:
        signed = instruction.a.signed
    if not signed and Departure.UNSIGNED_COMPARISON in departures:
        t %= 2**64
    return (min if instruction.secondary == "min" else max)(t, extend(c, 32, signed))


def _multiply_add(instruction: Instruction, a: int, b: int, c: int, departures: Set[Departure]) -> int:
    negates_product = instruction.a.negated != instruction.b.negated
    signed = instruction.a.signed or instruction.b.signed or negates_product or instruction.negates_c
    if Departure.SIGNED_FACTORS in departures:
        a, b = extend(a, 32, signed=True), extend(b, 32, signed=True)
    c = extend(c, 32, signed or Departure.SIGNED_ADDEND in departures)
    t = (-a * b if negates_product else a * b) + (-c if instruction.negates_c else c)
    t += "po" in instruction.modifiers
    if scale := 7 * ("shr7" in instruction.modifiers) + 15 * ("shr15" in instruction.modifiers):
        # Only the departures make an unsigned sum negative, and then it is shifted as 64 bits.
        t = (t if signed else t % 2**64) >> scale
    return clamp(t, 32, signed) if "sat" in instruction.modifiers else t
