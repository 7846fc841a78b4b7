"""What differs between two packs, probe by probe."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ptxconform.judging.judge import example
from ptxconform.model.answers import Answers
from ptxconform.model.results import Example
from ptxconform.packs.compare import comparable, differences
from ptxconform.packs.vector import Source, Vector


class Change(StrEnum):
    SAME = "the same"
    ANSWERS = "with other answers"
    TERMS = "with the same answers on other terms"
    PROBE = "with another kernel or other inputs"
    ONLY_FIRST = "only in the first"
    ONLY_SECOND = "only in the second"


@dataclass(frozen=True)
class Difference:
    probe: str
    change: Change
    values: int = 0
    example: Example | None = None
    """Its expected value is the first pack's, and its actual value the second's."""


def diff(first: Source, second: Source, forms: Iterable[str]) -> Iterator[Difference]:
    for form in forms:
        ours, theirs = ({each.probe.name: each for each in pack.vectors(form)} for pack in (first, second))
        for name in ours | theirs:
            if name in ours and name in theirs:
                yield _compare(ours[name], theirs[name])
            else:
                yield Difference(name, Change.ONLY_FIRST if name in ours else Change.ONLY_SECOND)


def _compare(first: Vector, second: Vector) -> Difference:
    name = first.probe.name
    if not comparable(first, second):
        return Difference(name, Change.PROBE)
    if differing := differences(first, second):
        field, flags = next(iter(differing.items()))
        shown = example(first, second.answers.expected, first.probe.outputs.field(field), int(flags.argmax()))
        return Difference(name, Change.ANSWERS, sum(map(np.count_nonzero, differing.values())), shown)
    return Difference(name, Change.SAME if _terms(first.answers) == _terms(second.answers) else Change.TERMS)


def _terms(answers: Answers) -> set[object]:
    return {
        (leeway.field, leeway.terms, leeway.where.tobytes(), *(column.tobytes() for column in leeway.values))
        for leeway in answers.leeways
    }
