"""Arithmetic through the carry flag. The answers are the result and the flag that is left."""

from ptxconform.model.answers import Answer, or_manual
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.scalar import Mnemonic, each, product


@answers("extended")
def answer(probe: Probe) -> dict[str, list[Answer]]:
    pairs = each(probe, _in_mixed_chain if probe.scenario == "mixed chain" else _step)
    return {"d": [d for d, _ in pairs], "carry_out": [carry for _, carry in pairs]}


def _step(op: Mnemonic, *sources: int) -> tuple[Answer, Answer]:
    """For a subtraction the flag is a borrow, as in the manual."""
    return _sum(op, *_split(op, sources))


def _in_mixed_chain(op: Mnemonic, *sources: int) -> tuple[Answer, Answer]:
    """An addition between subtractions, or the reverse.

    A card keeps the adder's carry, which after a subtraction is 1 where nothing was borrowed.
    So the flag seems inverted whenever it passes from one kind of instruction to the other.
    """
    operands, carry = _split(op, sources)
    manual, manual_carry = _sum(op, operands, carry)
    card, card_carry = _sum(op, operands, 1 - carry if _reads_carry(op) else 0)
    reason = "a card inverts the carry flag between an addition and a subtraction"
    return or_manual(card, manual, reason), or_manual(1 - card_carry, manual_carry, reason)


def _reads_carry(op: Mnemonic) -> bool:
    return op.opcode in ("addc", "subc", "madc")


def _split(op: Mnemonic, sources: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    return (sources[:-1], sources[-1]) if _reads_carry(op) else (sources, 0)


def _sum(op: Mnemonic, operands: tuple[int, ...], carry: int) -> tuple[int, int]:
    mask = op.integer.mask
    if op.opcode.startswith("mad"):
        a, b, c = operands
        total = (product(op, a, b) & mask) + c + carry
    else:
        a, b = operands
        total = a + b + carry if op.opcode.startswith("add") else a - b - carry
    return total & mask, int(not 0 <= total <= mask) if "cc" in op else carry
