"""The expected output of a probe, and how far a target may depart from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ptxconform.model import values as raw
from ptxconform.model.table import Bits, Layout, Table

Flags = NDArray[np.bool_]

BOUNDS = ("low", "high")
MANUAL = "manual"
COMPILER_FAULT = "compiler fault"
"""The columns of a leeway that are no rival rules."""


class Certainty(StrEnum):
    KNOWN = "known"
    """A card of the architecture gives these bits."""
    MEASURED = "measured"
    """Only a recording gives the bits. They are the same on every architecture that the oracle knows."""
    UNKNOWN = "unknown"
    """No source gives the card's bits, so the stored ones are merely permitted. A recording will tell."""
    UNSETTLED = "unsettled"
    """Rival rules give different bits, and all are allowed until a recording decides."""
    COMPILER = "compiler"
    """Versions of ptxas, or its schedules, give different bits. All pass, and no recording strikes one out."""
    VARIES = "varies"
    """The bits belong to one card or one run, and never become a golden."""


NO_CARD_SETTLES = (Certainty.COMPILER, Certainty.VARIES)


@dataclass(frozen=True)
class Terms:
    """Why other bits are allowed, and which."""

    reason: str
    """A short fixed phrase. For an unsettled answer, the name of the open question."""
    certainty: Certainty = Certainty.KNOWN
    any_nan: bool = False
    anything: bool = False
    columns: tuple[str, ...] = ()
    """Names the values that go with each answer.

    `low` and `high` are inclusive bounds in the order of the field's type. `manual` is the manual's answer
    where the card departs from it. Any other name is a rival rule, which a recording may strike out.
    """

    @property
    def allows_others(self) -> bool:
        return bool(self.columns or self.any_nan or self.anything)


@dataclass(frozen=True)
class Loose:
    """One answer that allows other bits too. A plain int is an answer that allows none."""

    bits: int
    terms: Terms
    values: tuple[int, ...] = ()


Answer = int | Loose


def any_nan(bits: int) -> Loose:
    return Loose(bits, Terms("the manual leaves a NaN's bits open", any_nan=True))


def unspecified(bits: int, reason: str, certainty: Certainty = Certainty.KNOWN) -> Loose:
    return Loose(bits, Terms(reason, certainty, anything=True))


def within(bits: int, low: int, high: int, reason: str, certainty: Certainty = Certainty.UNKNOWN) -> Loose:
    return Loose(bits, Terms(reason, certainty, columns=BOUNDS), (low, high))


def or_manual(bits: int, manual: int, reason: str) -> Answer:
    return bits if bits == manual else Loose(bits, Terms(reason, columns=(MANUAL,)), (manual,))


def by_compiler(reason: str, results: Mapping[str, int], any_nan: bool = False) -> Answer:
    """The result that the bundled recording's compiler gives comes first."""
    return _one_of(results, Terms(reason, Certainty.COMPILER, any_nan))


def miscompiled(bits: int, faulty: int, reason: str) -> Answer:
    """`bits` are the manual's, and `faulty` is what a card returns because of a known fault in ptxas."""
    return by_compiler(reason, {MANUAL: bits, COMPILER_FAULT: faulty})


def unsettled(
    question: str, rivals: Mapping[str, int], any_nan: bool = False, anything: bool = False
) -> Answer:
    """The likeliest rival comes first. The flags say what the manual allows whichever rival wins."""
    return _one_of(rivals, Terms(question, Certainty.UNSETTLED, any_nan, anything))


def _one_of(results: Mapping[str, int], terms: Terms) -> Answer:
    """Where all the results agree, the bits are known."""
    values = tuple(results.values())
    if len(set(values)) > 1:
        return Loose(values[0], replace(terms, columns=tuple(results)), values)
    return Loose(values[0], replace(terms, certainty=Certainty.KNOWN)) if terms.allows_others else values[0]


@dataclass(frozen=True, eq=False)
class Leeway:
    """The loose answers of one field that share their terms."""

    field: str
    terms: Terms
    where: Flags
    """One flag for each value of the field, row after row."""
    values: tuple[Bits, ...]
    """For each of `terms.columns`, one value for each set flag."""

    def permits(self, actual: Bits, type: str) -> Flags:
        """Which of the field's values, given flat, this leeway covers and allows."""
        terms, chosen = self.terms, actual[self.where]
        allowed = np.full(len(chosen), terms.anything)
        if terms.any_nan:
            allowed |= raw.is_nan(chosen, type)
        columns = dict(zip(terms.columns, self.values, strict=True))
        if all(bound in columns for bound in BOUNDS):
            low, high = (raw.ordered(columns.pop(bound), type) for bound in BOUNDS)
            keys = raw.ordered(chosen, type)
            allowed |= (low <= keys) & (keys <= high)
        for rival in columns.values():
            allowed |= chosen == rival
        flags = np.zeros(len(actual), bool)
        flags[self.where] = allowed
        return flags

    def part(self, flags: Flags, terms: Terms) -> "Leeway":
        """The leeway where the flags are set, with the columns that the new terms name."""
        columns = dict(zip(self.terms.columns, self.values, strict=True))
        values = tuple(columns[name][flags[self.where]] for name in terms.columns)
        return Leeway(self.field, terms, self.where & flags, values)


@dataclass(frozen=True, eq=False)
class Answers:
    expected: Table
    leeways: tuple[Leeway, ...] = ()
    """The oracle gives no value more than one."""

    @property
    def content(self) -> tuple[Table, set[object]]:
        """Equal for two that expect the same bits and allow the same others."""
        return self.expected, {
            (each.field, each.terms, each.where.tobytes(), *(column.tobytes() for column in each.values))
            for each in self.leeways
        }

    def marked(self, field: str, *certainties: Certainty) -> Flags:
        """Which of a field's values have a leeway of one of these certainties."""
        flags = np.zeros(self.expected.rows * self.expected.layout.field(field).count, bool)
        for leeway in self.leeways:
            if leeway.field == field and leeway.terms.certainty in certainties:
                flags |= leeway.where
        return flags

    def allow_anything(self, strict: bool) -> bool:
        """Whether any output at all would pass."""
        free = sum(
            np.count_nonzero(leeway.where)
            for leeway in self.leeways
            if leeway.terms.anything and not (strict and leeway.terms.certainty is Certainty.KNOWN)
        )
        return bool(free >= self.expected.rows * sum(field.count for field in self.expected.layout.fields))

    @classmethod
    def of(cls, layout: Layout, columns: Mapping[str, Sequence[Answer]]) -> Self:
        """Gathers each field's answers, given row after row in one flat sequence."""
        bits, leeways = {}, []
        for field in layout.fields:
            answers = columns[field.name]
            bits[field.name] = [answer.bits if isinstance(answer, Loose) else answer for answer in answers]
            groups: dict[Terms, dict[int, tuple[int, ...]]] = {}
            for index, answer in enumerate(answers):
                if isinstance(answer, Loose):
                    groups.setdefault(answer.terms, {})[index] = answer.values
            for terms, members in groups.items():
                where = np.zeros(len(answers), bool)
                where[list(members)] = True
                values = tuple(
                    np.array(column, field.element) for column in zip(*members.values(), strict=True)
                )
                leeways.append(Leeway(field.name, terms, where, values))
        return cls(Table.of(layout, bits), tuple(leeways))
