"""Where two sets of answers to one probe differ."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ptxconform.model.answers import Answers, Certainty
from ptxconform.model.probe import Observation, Probe
from ptxconform.packs.vector import Vector


def same_question(first: Probe, second: Probe) -> bool:
    return first.launch(b"") == second.launch(b"") and first.outputs == second.outputs


def differences(first: Vector, second: Vector) -> dict[str, NDArray[np.bool_]]:
    """For each field that differs, one flag a value. Values that vary by card or by run do not count."""
    ours, theirs = first.answers.expected, second.answers.expected
    if ours.data == theirs.data or first.probe.observation is Observation.TRAPS:
        return {}
    differs = {field.name: (ours[field.name] != theirs[field.name]).ravel() for field in ours.layout.fields}
    for leeway in first.answers.leeways + second.answers.leeways:
        if leeway.terms.certainty is Certainty.VARIES:
            differs[leeway.field] &= ~leeway.where
    return {name: flags for name, flags in differs.items() if flags.any()}


def comparable(first: Vector, second: Vector) -> bool:
    return (
        same_question(first.probe, second.probe)
        and first.answers.expected.rows == second.answers.expected.rows
    )


def with_certainty(answers: Answers, certainty: Certainty) -> Answers:
    """The same answers, known better or less well. What varies still varies."""
    leeways = tuple(
        leeway
        if leeway.terms.certainty is Certainty.VARIES
        else replace(leeway, terms=replace(leeway.terms, certainty=certainty))
        for leeway in answers.leeways
    )
    return Answers(answers.expected, leeways)
