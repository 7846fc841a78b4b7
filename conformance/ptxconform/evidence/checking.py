"""Decides whether what a card returned for one launch confirms the oracle or contradicts it."""

from typing import NamedTuple

import numpy as np

from ptxconform.model import values
from ptxconform.model.agreement import Agreement
from ptxconform.model.answers import COMPILER_FAULT, Answers, Certainty, Flags
from ptxconform.model.architecture import MODELLED, Architecture
from ptxconform.model.probe import Observation
from ptxconform.model.vector import Vector


class Check(NamedTuple):
    agreement: Agreement
    contradiction: str = ""


def check(computed: Vector, recorded: Vector, card: Architecture, judged_as: Architecture) -> Check:
    """`computed` and `recorded` answer the same launch. `judged_as` is the architecture of the run."""
    must_trap, trapped = (each.probe.observation is Observation.TRAPS for each in (computed, recorded))
    if must_trap != trapped:
        outcome = "the launch failed on the card" if trapped else "the launch must fail, and the card ran it"
        return Check(Agreement.CONTRADICTED, outcome)
    if trapped:
        return Check(Agreement.CONFIRMED)
    own, judged = computed.answers_on(card), computed.answers_on(judged_as)
    if flags := unexpected(own, recorded.answers):
        if card not in MODELLED and not computed.probe.same_on_other_cards:
            return Check(Agreement.OTHER_GENERATION)
        return Check(Agreement.CONTRADICTED, _describe(own, recorded.answers, flags))
    if _shows_compiler_fault(own, recorded.answers):
        return Check(Agreement.COMPILER_FAULT)
    if own is not judged and (own.expected != judged.expected or unexpected(judged, recorded.answers)):
        return Check(Agreement.OTHER_GENERATION)
    return Check(Agreement.CONFIRMED)


def differences(first: Answers, second: Answers) -> dict[str, Flags]:
    """For each field that differs, one flag a value. Values that vary by card or by run do not count."""
    if first.expected.data == second.expected.data:
        return {}
    differing: dict[str, Flags] = {}
    for field in first.expected.layout.fields:
        varies = first.marked(field.name, Certainty.VARIES) | second.marked(field.name, Certainty.VARIES)
        flags = (first.expected[field.name] != second.expected[field.name]).ravel() & ~varies
        differing |= {field.name: flags} if flags.any() else {}
    return differing


def unexpected(oracle: Answers, card: Answers) -> dict[str, Flags]:
    """The card's values that the oracle forbids, or where it claimed to know the bits and had others."""
    differing = differences(oracle, card)
    for leeway in oracle.leeways:
        if leeway.field in differing and leeway.terms.certainty is not Certainty.KNOWN:
            type = oracle.expected.layout.field(leeway.field).type
            differing[leeway.field] &= ~leeway.permits(card.expected[leeway.field].ravel(), type)
    return {name: flags for name, flags in differing.items() if flags.any()}


def _shows_compiler_fault(oracle: Answers, card: Answers) -> bool:
    return any(
        (card.expected[leeway.field].ravel()[leeway.where] == faulty).any()
        for leeway in oracle.leeways
        for column, faulty in zip(leeway.terms.columns, leeway.values, strict=True)
        if column == COMPILER_FAULT
    )


def _describe(oracle: Answers, card: Answers, flags: dict[str, Flags]) -> str:
    name = next(iter(flags))
    field, index = oracle.expected.layout.field(name), int(flags[name].argmax())
    returned, expected = (
        values.hexadecimal(int(each.expected[name].ravel()[index]), field.type) for each in (card, oracle)
    )
    first = f"for input {index // field.count} the card returned {name} = {returned}, not {expected}"
    others = sum(map(np.count_nonzero, flags.values())) - 1
    return first + (f", and {others:,} more of its values are unexpected" if others else "")
