#!/usr/bin/env python3
"""Counts the forms on which ptxemu returns the very bits that a recorded card did, under each profile.

The oracle's tolerances play no part: only values that belong to one card or one run are left out.
The exit status is 1 if a form differs under the card's own profile, unless ptxas miscompiled it.
"""

import sys
from collections import Counter

from ptxconform import DEFAULT_TIMEOUT
from ptxconform.evidence.checking import differences
from ptxconform.evidence.goldens import Goldens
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


def differing_forms(recording: Source, oracle: Source, profile: Architecture) -> list[str]:
    with IsolatedTarget(Spec("emulator", architecture=profile), DEFAULT_TIMEOUT) as emulator:
        return [
            form
            for form in recording.headings
            for today in [oracle.vectors(form)]
            if not all(
                has_the_bits(emulator, each, answer_to(each, today)) for each in recording.vectors(form)
            )
        ]


def main() -> int:
    sources, status = bundled_sources(), 0
    (oracle,) = (each for each in sources if each.provenance.kind is Kind.COMPUTED)
    for recording in (each for each in sources if each.provenance.kind is Kind.RECORDED):
        card, total = recording.provenance, len(recording.headings)
        for profile in MODELLED:
            forms = differing_forms(recording, oracle, profile)
            opcodes = Counter(recording.headings[form].opcode for form in forms)
            left = (
                forms
                if len(forms) <= NAMED
                else [f"{count} of {opcode}" for opcode, count in opcodes.items()]
            )
            print(f"{profile}: {total - len(forms):,} of {total:,} forms have the bits of the {card.device}")
            print(f"  left over: {', '.join(left) or 'none'}")
            if profile == card.architecture:
                goldens = Goldens([oracle, recording])
                agreements = {goldens.of(form, profile).agreement[str(profile)] for form in forms}
                status |= bool(agreements - {Agreement.COMPILER_FAULT})
    return status


if __name__ == "__main__":
    sys.exit(main())
