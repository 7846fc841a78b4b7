"""Comparison and selection."""

import operator

from ptxconform.model.answers import Answer
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.floats import FORMATS
from ptxconform.oracle.tools.scalar import Integer, Mnemonic, combine, each

_RELATIONS = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge},
    **{"num": lambda a, b: True, "nan": lambda a, b: False},
}


@answers("compare")
def answer(probe: Probe) -> dict[str, list[Answer]]:
    if probe.opcode == "selp":
        return {"d": each(probe, lambda op, a, b, c: a if c else b)}
    if probe.opcode == "slct":
        return {"d": each(probe, lambda op, a, b, c: a if _holds(op, "ge", c, 0) else b)}
    truths: list[Answer] = each(probe, _compare)
    if probe.opcode == "set":
        result = probe.outputs.field("d").type
        true = FORMATS[result].one if result in FORMATS else Integer.named(result).mask
        return {"d": [true if truth else 0 for truth in truths]}
    if probe.form.endswith("x2"):
        return {"p": truths[0::2], "q": truths[1::2]}
    return {"p": truths, "q": each(probe, _complement) if "|%q" in probe.instruction else []}


def _compare(op: Mnemonic, a: int, b: int, c: int = 0) -> int:
    return combine(op, _holds(op, op.words[0], a, b), c)


def _complement(op: Mnemonic, a: int, b: int, c: int = 0) -> int:
    return combine(op, not _holds(op, op.words[0], a, b), c)


def _holds(op: Mnemonic, relation: str, a: int, b: int) -> bool:
    if op.types[-1] not in FORMATS:
        return bool(_RELATIONS[relation](op.integer.value(a), op.integer.value(b)))
    form = op.format
    if form.is_nan(a) or form.is_nan(b):
        return relation == "nan" or relation.endswith("u")
    return bool(_RELATIONS[relation.removesuffix("u")](form.rank(op.flushed(a)), form.rank(op.flushed(b))))
