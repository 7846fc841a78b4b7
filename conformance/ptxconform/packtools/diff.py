"""What differs between two packs, probe by probe."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ptxconform.evidence.checking import differences
from ptxconform.evidence.launches import answer_to
from ptxconform.judging.judge import example
from ptxconform.model.answers import Answers
from ptxconform.model.probe import Observation
from ptxconform.model.results import Example
from ptxconform.model.vector import Kind, Source, Vector
from ptxconform.packs.sources import bundled_computed


class Change(StrEnum):
    SAME = "with no difference"
    ANSWERS = "with different expected values"
    TERMS = "with the same expected values, but different tolerances or sm_90 values"
    PROBE = "with a different kernel or different inputs"
    ONLY_FIRST = "only in the first pack"
    ONLY_SECOND = "only in the second pack"


@dataclass(frozen=True)
class Difference:
    probe: str
    change: Change
    values: int = 0
    example: Example | None = None
    """Its expected value is the first pack's, and its actual value the second's."""


def diff(first: Source, second: Source, forms: Iterable[str]) -> Iterator[Difference]:
    """A recording holds no tolerances, so today's oracle says which of its values vary."""
    both_computed = first.provenance.kind is second.provenance.kind is Kind.COMPUTED
    oracle = None if both_computed else bundled_computed()
    for form in forms:
        ours, theirs = ({each.probe.name: each for each in pack.vectors(form)} for pack in (first, second))
        today = oracle.vectors(form) if oracle else []
        for name in ours | theirs:
            if name not in ours or name not in theirs:
                yield Difference(name, Change.ONLY_FIRST if name in ours else Change.ONLY_SECOND)
            elif not (other := answer_to(ours[name], [theirs[name]])):
                yield Difference(name, Change.PROBE)
            elif found := _other_answers(ours[name], other, answer_to(ours[name], today)):
                yield found
            else:
                same = not both_computed or _terms(ours[name]) == _terms(other)
                yield Difference(name, Change.SAME if same else Change.TERMS)


def _other_answers(first: Vector, second: Vector, today: Vector | None) -> Difference | None:
    leeways = first.answers.leeways + (today.answers.leeways if today else ())
    differing = differences(Answers(first.answers.expected, leeways), second.answers)
    if not differing or first.probe.observation is Observation.TRAPS:
        return None
    field, flags = next(iter(differing.items()))
    shown = example(first, second.answers.expected, first.probe.outputs.field(field), int(flags.argmax()))
    return Difference(first.probe.name, Change.ANSWERS, sum(map(np.count_nonzero, differing.values())), shown)


def _terms(vector: Vector) -> object:
    elsewhere = {card: answers.content for card, answers in vector.elsewhere.items()}
    return vector.answers.content[1], elsewhere
