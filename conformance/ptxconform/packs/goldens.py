"""Combines sources into the answers that a target is held to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ptxconform.model.answers import Answers, Certainty, Leeway, Terms
from ptxconform.model.architecture import SM_86, Architecture
from ptxconform.packs.compare import comparable, differences, with_certainty
from ptxconform.packs.vector import Heading, Kind, Provenance, Source, Vector


class Rank(IntEnum):
    """The best comes first."""

    RECORDED = 0
    COMPUTED = 1
    OTHER_CARD = 2
    EMULATED = 3
    CASE = 4
    """A case has a kernel of its own, so it runs beside the rest and displaces nothing."""


def rank(provenance: Provenance) -> Rank:
    if provenance.kind is Kind.RECORDED:
        return Rank.RECORDED if provenance.architecture == SM_86 else Rank.OTHER_CARD
    return {Kind.COMPUTED: Rank.COMPUTED, Kind.EMULATED: Rank.EMULATED}.get(provenance.kind, Rank.CASE)


@dataclass(frozen=True)
class Golden:
    """All that is known of one form."""

    vectors: list[Vector]
    evidence: str
    recorded_on: list[str]
    """The architectures on which every probe of the form was recorded."""
    conflicts: list[str]


class Goldens:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sorted(sources, key=lambda source: rank(source.provenance))
        self.headings: dict[str, Heading] = {}
        for source in reversed(self.sources):
            self.headings |= source.headings

    def of(self, form: str) -> Golden:
        offers: dict[str, list[tuple[Provenance, Vector]]] = {}
        cases: list[Vector] = []
        for source in self.sources:
            for vector in source.vectors(form):
                if source.provenance.kind is Kind.CASES:
                    cases.append(vector)
                else:
                    offers.setdefault(vector.probe.name, []).append((source.provenance, vector))
        if not offers:
            return Golden(cases, cases[0].evidence, [], [])
        conflicts: list[str] = []
        vectors = [vector for rivals in offers.values() for vector in _choose(rivals, conflicts)]
        recorded_on = set.intersection(
            *(
                {provenance.architecture for provenance, _ in rivals if provenance.kind is Kind.RECORDED}
                for rivals in offers.values()
            )
        )
        return Golden(vectors + cases, _evidence(list(offers.values())), _names(recorded_on), conflicts)


def from_another_card(vector: Vector) -> Vector:
    """Answers that say less of sm_86: nothing where generations differ, and never which NaN."""
    answers = with_certainty(vector.answers, Certainty.UNKNOWN)
    if not vector.probe.same_on_other_cards:
        terms = Terms("the result differs between generations of card", Certainty.UNKNOWN, anything=True)
        table = answers.expected
        everywhere = (
            Leeway(field.name, terms, np.ones(table.rows * field.count, bool), ())
            for field in table.layout.fields
        )
        answers = Answers(table, tuple(everywhere))
    return replace(vector, answers=answers)


def _choose(offers: list[tuple[Provenance, Vector]], conflicts: list[str]) -> list[Vector]:
    """The best answers to one probe. A recording of an older version of it runs beside the present one."""
    chosen: list[tuple[Provenance, Vector]] = []
    for provenance, vector in offers:
        for position, (better_provenance, better) in enumerate(chosen):
            if comparable(better, vector):
                if provenance.kind is Kind.RECORDED and provenance.evidence == better_provenance.evidence:
                    chosen[position] = (better_provenance, _reconcile(better, vector, conflicts))
                break
        else:
            if not chosen or rank(provenance) <= Rank.COMPUTED:
                chosen.append((provenance, vector))
    return [
        from_another_card(vector) if rank(provenance) is Rank.OTHER_CARD else vector
        for provenance, vector in chosen
    ]


def _reconcile(first: Vector, second: Vector, conflicts: list[str]) -> Vector:
    """A target cannot be wrong for agreeing with a card, so both answers stand."""
    differing = differences(first, second)
    if not differing:
        return first
    count = sum(int(flags.sum()) for flags in differing.values())
    conflicts.append(
        f"{first.probe.name}: {first.origin} and {second.origin} conflict on {count} of its values"
    )
    terms = Terms("two recordings conflict", Certainty.UNSETTLED, columns=("other recording",))
    either = tuple(
        Leeway(name, terms, flags, (second.answers.expected[name].ravel()[flags],))
        for name, flags in differing.items()
    )
    return replace(first, answers=Answers(first.answers.expected, first.answers.leeways + either))


def _evidence(probes: list[list[tuple[Provenance, Vector]]]) -> str:
    """A form's evidence is that of its weakest probe."""
    best = [offers[0][0] for offers in probes]
    weakest = max(best, key=rank)
    if rank(weakest) is not Rank.RECORDED and any(rank(each) is Rank.RECORDED for each in best):
        return f"partly recorded on {SM_86}"
    if rank(weakest) is Rank.COMPUTED and (cards := set.intersection(*map(_cards_that_agree, probes))):
        return f"computed, confirmed on {', '.join(_names(cards))}"
    return weakest.evidence


def _names(architectures: set[Architecture | None]) -> list[str]:
    return [str(architecture) for architecture in sorted(filter(None, architectures))]


def _cards_that_agree(offers: list[tuple[Provenance, Vector]]) -> set[Architecture | None]:
    best = offers[0][1]
    return {
        provenance.architecture
        for provenance, vector in offers
        if rank(provenance) is Rank.OTHER_CARD and comparable(best, vector) and not differences(best, vector)
    }
