"""What is right: slow, obvious, one value at a time, on Python integers and fractions.

It follows the PTX manual and published measurements of sm_86 cards, and shares no code with the emulator.
"""

from collections.abc import Callable, Mapping, Sequence

from ptxconform.errors import SuiteError
from ptxconform.families import Registry
from ptxconform.model.answers import Answer, Answers
from ptxconform.model.probe import Probe

answers: Registry[Callable[[Probe], Mapping[str, Sequence[Answer]]]] = Registry(__name__)
"""Marks a function that gives, for each output field of a probe, its answers row after row."""


def solve(probe: Probe) -> Answers:
    answer = answers.get(probe.family)
    if answer is None:
        raise SuiteError(f"the oracle knows no family named {probe.family!r}")
    return Answers.of(probe.outputs, answer(probe))
