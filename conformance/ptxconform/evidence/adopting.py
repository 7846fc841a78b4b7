"""Makes the answers that a target is held to: a card's bits, under today's tolerances."""

from dataclasses import replace

import numpy as np

from ptxconform.evidence.checking import differences
from ptxconform.model.answers import BOUNDS, MANUAL, NO_CARD_SETTLES, Answers, Certainty, Leeway, Terms
from ptxconform.model.table import Table

_NEVER_STRUCK_OUT = (*BOUNDS, MANUAL)


def with_cards_bits(oracle: Answers, card: Answers, settles: set[Certainty]) -> Answers:
    """Of the recording's own leeways, only the marks of values that changed between runs are read.

    Where the oracle's certainty is one that the card `settles`, the bits become known and rival rules go.
    """
    if not oracle.leeways and oracle.expected == card.expected:
        return oracle
    layout, columns, leeways = oracle.expected.layout, {}, []
    for field in layout.fields:
        returned = card.expected[field.name].ravel()
        stable = ~card.marked(field.name, Certainty.VARIES)
        taken = stable.copy()
        for leeway in oracle.leeways:
            if leeway.field != field.name:
                continue
            if leeway.terms.certainty in NO_CARD_SETTLES:
                taken &= ~leeway.permits(returned, field.type)
                leeways.append(leeway)
            else:
                leeways.append(leeway.part(~stable, replace(leeway.terms, certainty=Certainty.VARIES)))
                leeways.append(leeway.part(stable, _settled(leeway.terms, settles)))
        columns[field.name] = np.where(taken, returned, oracle.expected[field.name].ravel())
    kept = tuple(leeway for leeway in leeways if leeway.where.any() and leeway.terms.allows_others)
    return Answers(Table.of(layout, columns), kept)


def _settled(terms: Terms, settles: set[Certainty]) -> Terms:
    if terms.certainty not in settles:
        return terms
    rivals_go = terms.certainty is Certainty.UNSETTLED
    columns = tuple(name for name in terms.columns if not rivals_go or name in _NEVER_STRUCK_OUT)
    return replace(terms, certainty=Certainty.KNOWN, columns=columns)


def either(first: Answers, second: Answers) -> tuple[Answers, int]:
    """A target cannot be wrong for agreeing with a card, so where two differ, both pass.

    The number is of the values on which they differ, though each was taken to be known.
    """
    terms = Terms("two recordings conflict", Certainty.UNSETTLED, columns=("other recording",))
    open_anyway = set(Certainty) - {Certainty.KNOWN}
    added = []
    for name, differs in differences(first, second).items():
        flags = differs & ~first.marked(name, *open_anyway) & ~second.marked(name, *open_anyway)
        if flags.any():
            added.append(Leeway(name, terms, flags, (second.expected[name].ravel()[flags],)))
    count = sum(int(np.count_nonzero(leeway.where)) for leeway in added)
    return Answers(first.expected, (*first.leeways, *added)), count
