"""Faults that leave every result right, and write somewhere else as well."""

import ptxemu
import stray_targets
from planting import Fault, function


def also_writes(misdeed):
    def wrong(right, *arguments, **keywords):
        stray_targets.straying(misdeed, right)(*arguments, **keywords)

    return function(ptxemu, "launch", wrong)


FAULTS = [
    Fault("a write before the output", r"add\.u32", also_writes(stray_targets.before_the_output)),
    Fault("a write far past the output", r"min\.f32", also_writes(stray_targets.far_past_the_output)),
    Fault("a write before the input", r"not\.b32", also_writes(stray_targets.before_the_input)),
    Fault("a write past the input", r"ld\.global\.u32", also_writes(stray_targets.past_the_input)),
    Fault("a write to the input", r"neg\.s32", also_writes(stray_targets.in_the_input)),
]
