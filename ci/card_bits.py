#!/usr/bin/env python3
"""Counts the forms on which ptxemu returns the very bits that a recorded card did, under each profile.

The oracle's tolerances play no part: only values that belong to one card or one run are left out.
The exit status is 1 if a form differs under the card's own profile, unless ptxas miscompiled it.
"""

import sys
from collections import Counter

from ptxconform import DEFAULT_TIMEOUT
from ptxconform.evidence.checking import check, differences
from ptxconform.evidence.launches import answer_to
from ptxconform.judging.judge import buffers
from ptxconform.model.agreement import Agreement
from ptxconform.model.answers import Answers
from ptxconform.model.architecture import MODELLED, Architecture
from ptxconform.model.probe import Observation
from ptxconform.model.table import Table
from ptxconform.model.vector import Kind, Source, Vector
from ptxconform.packs.sources import bundled_sources
from ptxconform.targets.base import FaultError, Target
from ptxconform.targets.isolated import IsolatedTarget
from ptxconform.targets.spec import Spec

NAMED = 8


def has_the_bits(emulator: Target, recorded: Vector, today: Vector | None) -> bool:
    card = recorded.answers.expected
    try:
        output = emulator.run(recorded.probe.launch(buffers(recorded)[0]))
    except FaultError:
        return recorded.probe.observation is Observation.TRAPS
    ours = Answers(Table(card.layout, output[: len(card.data)]), today.answers.leeways if today else ())
    return recorded.probe.observation is not Observation.TRAPS and not differences(ours, recorded.answers)


def differing_forms(recording: Source, oracle: Source, profile: Architecture) -> dict[str, bool]:
    """For each form that differs, whether ptxas miscompiled every probe that does."""
    card, forms = recording.provenance.architecture or profile, dict[str, bool]()
    with IsolatedTarget(Spec("emulator", architecture=profile), DEFAULT_TIMEOUT) as emulator:
        for form in recording.headings:
            probes = oracle.vectors(form)
            for recorded in recording.vectors(form):
                today = answer_to(recorded, probes)
                if not has_the_bits(emulator, recorded, today):
                    agreement = today and check(today, recorded, card, card).agreement
                    forms[form] = forms.get(form, True) and agreement is Agreement.COMPILER_FAULT
    return forms


def main() -> int:
    sources, status = bundled_sources(), 0
    (oracle,) = (each for each in sources if each.provenance.kind is Kind.COMPUTED)
    for recording in (each for each in sources if each.provenance.kind is Kind.RECORDED):
        card, total = recording.provenance, len(recording.headings)
        for profile in MODELLED:
            forms = differing_forms(recording, oracle, profile)
            opcodes = Counter(recording.headings[form].opcode for form in forms)
            left = (
                list(forms)
                if len(forms) <= NAMED
                else [f"{count} of {opcode}" for opcode, count in opcodes.items()]
            )
            print(f"{profile}: {total - len(forms):,} of {total:,} forms have the bits of the {card.device}")
            print(f"  left over: {', '.join(left) or 'none'}")
            status |= profile == card.architecture and not all(forms.values())
    return status


if __name__ == "__main__":
    sys.exit(main())
