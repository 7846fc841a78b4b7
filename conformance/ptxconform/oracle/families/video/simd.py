"""The two-way and four-way video instructions. The card follows the manual's pseudocode."""

from ptxconform.model.answers import Answer, or_manual
from ptxconform.oracle.families.video.syntax import Instruction, Operand, clamp, extend

_DEFAULT_SELECTORS = {"2": ("h10", "h32"), "4": ("b3210", "b7654")}


def answer(instruction: Instruction, a: int, b: int, c: int) -> Answer:
    bits = _evaluate(instruction, a, b, c)
    if instruction.opcode.startswith("vset") and not instruction.secondary:
        reason = "the manual's prose fills the lanes outside the mask from b, and its pseudocode from c"
        return or_manual(bits, _evaluate(instruction, a, b, b), reason)
    return bits


def _evaluate(instruction: Instruction, a: int, b: int, c: int) -> int:
    lower, upper = _DEFAULT_SELECTORS[instruction.opcode[-1]]
    width = 32 // int(instruction.opcode[-1])

    def select(operand: Operand, default: str, lane: int) -> int:
        """A selector's last digit serves lane 0, and counts through a and then b."""
        index = int((operand.selector or default)[-1 - lane])
        return extend((b << 32 | a) >> width * index, width, operand.signed)

    d = c
    for lane in map(int, (instruction.d.selector or lower)[1:]):
        t = instruction.operation(select(instruction.a, lower, lane), select(instruction.b, upper, lane))
        if "sat" in instruction.modifiers:
            t = clamp(t, width, instruction.d.signed)
        mask = (1 << width) - 1 << width * lane
        d = d + t if instruction.secondary else d & ~mask | t << width * lane & mask
    return d % 2**32
