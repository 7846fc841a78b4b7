"""The answers of the scalar and SIMD video instructions."""

from collections.abc import Mapping, Sequence

from ptxconform.model.answers import Answer
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.families.video import scalar, simd
from ptxconform.oracle.families.video.syntax import parse


@answers("video-scalar", "video-simd")
def video(probe: Probe) -> Mapping[str, Sequence[Answer]]:
    instruction = parse(probe.instruction)
    answer = simd.answer if probe.family == "video-simd" else scalar.answer
    a, b, *c = (probe.inputs[field.name].ravel().tolist() for field in probe.inputs.layout.fields)
    addends = c[0] if c else [0] * len(a)
    return {"d": [answer(instruction, *operands) for operands in zip(a, b, addends, strict=True)]}
