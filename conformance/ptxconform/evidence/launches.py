"""A recording is what a card returned for one launch. It belongs to whichever probe makes that launch."""

from collections.abc import Iterable
from dataclasses import replace

from ptxconform.model.answers import Answers
from ptxconform.model.probe import Probe
from ptxconform.model.ptx_text import tokens
from ptxconform.model.table import Layout, Table
from ptxconform.model.vector import Vector


def same_launch(first: Probe, second: Probe) -> bool:
    """Names, comments and spacing play no part, since a card never sees them."""
    ours, theirs = first.launch(b""), second.launch(b"")
    return _shape(first.outputs) == _shape(second.outputs) and (
        ours == theirs or (replace(ours, ptx=theirs.ptx) == theirs and tokens(ours.ptx) == tokens(theirs.ptx))
    )


def answer_to(vector: Vector, candidates: Iterable[Vector]) -> Vector | None:
    """The candidate that answers the vector's launch, with its fields named as the vector names them."""
    for candidate in sorted(candidates, key=lambda each: each.probe.name != vector.probe.name):
        same_size = len(candidate.answers.expected.data) == len(vector.answers.expected.data)
        if same_size and same_launch(vector.probe, candidate.probe):
            return _in_layout(candidate, vector.probe.outputs)
    return None


def _shape(layout: Layout) -> object:
    return layout.stride, layout.offsets, [(field.size, field.count) for field in layout.fields]


def _in_layout(vector: Vector, layout: Layout) -> Vector:
    answers = vector.answers
    if answers.expected.layout == layout:
        return vector
    names = {
        old.name: new.name for old, new in zip(answers.expected.layout.fields, layout.fields, strict=True)
    }
    leeways = tuple(replace(leeway, field=names[leeway.field]) for leeway in answers.leeways)
    return replace(vector, answers=Answers(Table(layout, answers.expected.data), leeways))
