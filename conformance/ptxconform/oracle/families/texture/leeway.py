"""Joins the card's answer to a texture fetch with the other answers that the manuals allow."""

from collections.abc import Sequence

from ptxconform.model.answers import BOUNDS, MANUAL, Answer, Certainty, Loose, Terms, unspecified
from ptxconform.oracle.tools.floats import FORMATS


def leave_open(found: Sequence[Answer], reason: str, certainty: Certainty = Certainty.KNOWN) -> list[Answer]:
    """Keeps the card's bits, and allows any others."""
    return [unspecified(_bits(answer), reason, _weaker(answer, certainty)) for answer in found]


def allow(
    found: Sequence[Answer],
    others: Sequence[Sequence[Answer]],
    result: str,
    reason: str,
    certainty: Certainty = Certainty.KNOWN,
) -> list[Answer]:
    """Keeps the card's bits, and allows whatever one of the other fetches allows. `result` is their type."""
    return [_join(card, rest, result, reason, certainty) for card, *rest in zip(found, *others, strict=True)]


def _join(card: Answer, others: Sequence[Answer], result: str, reason: str, certainty: Certainty) -> Answer:
    if all(other == card for other in others):
        return card
    bounds: list[int] = []
    singles: list[int] = []
    for answer in (card, *others):
        if not isinstance(answer, Loose):
            singles.append(answer)
            continue
        if answer.terms.anything:
            return leave_open([card], reason, certainty)[0]
        singles += [] if BOUNDS[0] in answer.terms.columns else [answer.bits]
        for name, value in zip(answer.terms.columns, answer.values, strict=True):
            (bounds if name in BOUNDS else singles).append(value)
    columns = {}
    if bounds:
        columns["low"], *_, columns["high"] = sorted(bounds, key=FORMATS[result].rank)
    for number, value in enumerate(dict.fromkeys(each for each in singles if each != _bits(card))):
        columns[f"{MANUAL} {number + 1}" if number else MANUAL] = value
    terms = Terms(reason, _weaker(card, certainty), columns=tuple(columns))
    return Loose(_bits(card), terms, tuple(columns.values()))


def _bits(answer: Answer) -> int:
    return answer.bits if isinstance(answer, Loose) else answer


def _weaker(answer: Answer, certainty: Certainty) -> Certainty:
    doubted = isinstance(answer, Loose) and answer.terms.certainty is not Certainty.KNOWN
    return Certainty.UNKNOWN if doubted else certainty
