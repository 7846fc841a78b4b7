"""Asks the oracle about single instructions, by way of the probes that `eval` uses."""

from ptxconform import census, oracle
from ptxconform.model.answers import Certainty, Loose
from ptxconform.oracle.tools.floats import FORMATS
from ptxconform.probes.tools import elementwise


def answers_of(probe):
    return oracle.answers.get(probe.family)(probe)


def evaluate_rows(form, rows):
    """The answers in the form's first result, for rows of operands."""
    row = census.forms()[form][0]
    signature = elementwise.signature(row)
    names = [source.name for source in signature.sources]
    probe = elementwise.build(row, dict(zip(names, zip(*rows, strict=True), strict=True)))
    return answers_of(probe)[signature.results[0].name]


def evaluate(form, *operands):
    (answer,) = evaluate_rows(form, [operands])
    return answer


def bits_of(answer):
    return answer.bits if isinstance(answer, Loose) else answer


def allows(answer, bits, kind, strictly=False):
    """Strictly, an answer that claims to know the card's bits allows no others."""
    if bits == bits_of(answer):
        return True
    if not isinstance(answer, Loose) or (strictly and answer.terms.certainty is Certainty.KNOWN):
        return False
    form = FORMATS.get(kind)
    if answer.terms.anything or (answer.terms.any_nan and form.is_nan(bits)):
        return True
    if answer.terms.columns == ("low", "high"):
        low, high = map(form.rank, answer.values)
        return not form.is_nan(bits) and low <= form.rank(bits) <= high
    return bits in answer.values
