"""Bitwise logic and shifts."""

from collections.abc import Callable
from functools import partial

from ptxconform.model.answers import Answer
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.scalar import Mnemonic, bit_count, column, combine, each


@answers("logic")
def answer(probe: Probe) -> dict[str, list[Answer]]:
    if probe.opcode == "lop3":
        return _three_inputs(probe)
    return {"d": each(probe, lambda op, *sources: _RULES[op.opcode](op, *sources) & op.integer.mask)}


def _funnel_shift(op: Mnemonic, low: int, high: int, count: int) -> int:
    both, count = high << 32 | low, bit_count(op, count)
    return both << count >> 32 if "l" in op else both >> count


def _look_up(table: int, op: Mnemonic, a: int, b: int, c: int) -> int:
    return sum(
        (table >> 4 * (a >> bit & 1) + 2 * (b >> bit & 1) + (c >> bit & 1) & 1) << bit for bit in range(32)
    )


def _three_inputs(probe: Probe) -> dict[str, list[Answer]]:
    op = Mnemonic(probe.form)
    table = int(probe.instruction.rstrip(";").split(",")[4], 0)
    words = each(probe, partial(_look_up, table), names=("a", "b", "c"))
    if probe.form == "lop3.b32":
        return {"d": [*words]}
    pairs = zip(words, column(probe, "q"), strict=True)
    return {"d": [*words], "p": [combine(op, word != 0, q) for word, q in pairs]}


_RULES: dict[str, Callable[..., int]] = {
    "and": lambda op, a, b: a & b,
    "or": lambda op, a, b: a | b,
    "xor": lambda op, a, b: a ^ b,
    "not": lambda op, a: ~a,
    "cnot": lambda op, a: a == 0,
    "shl": lambda op, a, count: a << min(count, op.integer.width),
    "shr": lambda op, a, count: op.integer.value(a) >> count,
    "shf": _funnel_shift,
}
