"""Runs one probe on the card, and makes a golden of what it answered."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ptxconform.judging import judge
from ptxconform.judging.judge import Flags, Run
from ptxconform.model.answers import Answers, Certainty, Leeway, Terms
from ptxconform.model.probe import Launch, Observation
from ptxconform.model.table import Bits, Field, Table
from ptxconform.packs.vector import Vector
from ptxconform.recording.notes import MANUAL, Note, Remark, Votes, tally
from ptxconform.report.text import counted, example_lines
from ptxconform.targets.base import FaultError, LaunchError, NotTestableError

_BOUNDS = ("low", "high")
_FROM_THE_MANUAL = (*_BOUNDS, MANUAL)
"""The columns of a leeway that a recording never strikes out."""


def record_probe(
    computed: Vector, run: Run, *, decides: bool, earlier: Vector | None = None
) -> tuple[Vector | None, Note]:
    """The golden, unless the card gave none that can be trusted.

    Only a card that `decides`, an sm_86, strikes out rival rules. `earlier` is the same card's recording of
    the same probe, which counts as one more run.
    """
    probe, poison = computed.probe, judge.buffers(computed)[0]
    befores = poison, np.invert(np.frombuffer(poison, np.uint8)).tobytes()
    try:
        afters = [_launch(probe.launch(before), run, probe.observation) for before in befores]
    except NotTestableError as error:
        return None, Note({Remark.NOT_TESTABLE: str(error)})
    except LaunchError as error:
        return None, Note({Remark.FAILED: str(error)})
    outputs = [after for after in afters if after is not None]
    if not outputs:
        return computed, Note()
    if len(outputs) < len(afters):
        return None, Note({Remark.UNSTABLE: "it trapped in one run of two"})
    expected = computed.answers.expected
    if misconduct := _misconduct(expected, befores, outputs):
        return None, Note({Remark.FAILED: misconduct})
    runs = [_rows(expected, output) for output in outputs]
    vector, note = _settle(computed, runs, earlier, decides)
    if vector and probe.observation is Observation.TRAPS:
        vector = replace(vector, probe=replace(probe, observation=Observation.VALUES))
        note.remarks[Remark.DISAGREES] = "the launch should fail, and it succeeded"
    return vector, note


def _launch(launch: Launch, run: Run, observation: Observation) -> bytes | None:
    """None for a trap that was asked for. Another fault may be a neighbour's, so it must happen twice."""
    try:
        return run(launch)
    except FaultError:
        return None if observation is Observation.TRAPS else run(launch)


def _rows(like: Table, buffer: bytes) -> Table:
    return Table(like.layout, buffer[: len(like.data)])


def _misconduct(expected: Table, befores: Sequence[bytes], afters: Sequence[bytes]) -> str:
    """A probe that does not fill exactly its output is broken, and its golden would fail the card itself."""
    runs = list(zip(befores, afters, strict=True))
    for before, after in runs:
        if stray := judge.stray_write(expected, before, after):
            return stray
    unwritten = 0
    for field in expected.layout.fields:
        kept = [_rows(expected, old)[field.name] == _rows(expected, new)[field.name] for old, new in runs]
        unwritten += int(np.logical_and.reduce(kept).sum())
    return f"it never wrote {counted(unwritten, 'output')}" if unwritten else ""


def _settle(
    computed: Vector, runs: list[Table], earlier: Vector | None, decides: bool
) -> tuple[Vector | None, Note]:
    layout = computed.answers.expected.layout
    if earlier and earlier.probe.observation is Observation.TRAPS:
        return None, Note({Remark.UNSTABLE: "it trapped when it was last recorded"})
    fields = [_FieldRuns(field, computed.answers, runs, earlier) for field in layout.fields]
    if lost := sum(int((each.unstable & ~each.always_allowed).sum()) for each in fields):
        return None, Note({Remark.UNSTABLE: f"{counted(lost, 'value')} changed between runs"})
    table = Table.of(layout, {each.field.name: each.golden for each in fields})
    leeways = tuple(leeway for each in fields for leeway in each.leeways(decides))
    remarks: dict[str, str] = {}
    if varying := sum(int((each.unstable & ~each.varies).sum()) for each in fields):
        remarks[Remark.VARIES] = f"{counted(varying, 'value')} changed between runs"
    if disagreement := _disagreement(computed, table, fields):
        remarks[Remark.DISAGREES] = disagreement
    return Vector(computed.probe, Answers(table, leeways)), Note(remarks, tally(f.votes() for f in fields))


class _FieldRuns:
    """One output field: the oracle's answers beside the card's. Every array has one entry a value."""

    def __init__(self, field: Field, oracle: Answers, runs: list[Table], earlier: Vector | None) -> None:
        self.field = field
        self._leeways = [leeway for leeway in oracle.leeways if leeway.field == field.name]
        self._computed: Bits = oracle.expected[field.name].ravel()
        tables = [*runs, earlier.answers.expected] if earlier else runs
        card, *others = (table[field.name].ravel() for table in tables)
        self.varies = self._marked(oracle, Certainty.VARIES)
        self.unstable: Flags = np.logical_or.reduce([card != other for other in others])
        if earlier:
            self.unstable |= self._marked(earlier.answers, Certainty.VARIES)
        self.always_allowed: Flags = np.logical_and.reduce([self._allowed(bits) for bits in (card, *others)])
        self._kept = ~(self.unstable | self.varies)
        self.golden: Bits = np.where(self._kept, card, self._computed)
        self.forbidden = ~self._allowed(self.golden)
        """The oracle would have failed a target that gave the card's answer."""
        guessed = self._marked(oracle, Certainty.UNKNOWN) | self._marked(oracle, Certainty.UNSETTLED)
        self.surprising: Flags = (self.golden != self._computed) & ~guessed
        """The oracle claimed to know the card's bits, and had others."""

    def leeways(self, decides: bool) -> list[Leeway]:
        """The manual's leeways stay for other targets, but the card's bits are now known."""
        leeways = []
        for leeway in self._leeways:
            terms = leeway.terms
            decided = decides and terms.certainty is Certainty.UNSETTLED
            columns = tuple(name for name in terms.columns if not decided or name in _FROM_THE_MANUAL)
            if columns or terms.any_nan or terms.anything:
                known = replace(terms, certainty=Certainty.KNOWN, columns=columns)
                leeways.append(_part(leeway, self._kept, known))
            leeways.append(_part(leeway, ~self._kept, replace(terms, certainty=Certainty.VARIES)))
        return [leeway for leeway in leeways if leeway.where.any()]

    def votes(self) -> Votes:
        ballots = []
        for leeway in self._leeways:
            stable = _part(leeway, self._kept, leeway.terms)
            if leeway.terms.certainty is Certainty.UNSETTLED and stable.where.any():
                card = self.golden[stable.where]
                rivals = {
                    name: [int((values == card).sum()), len(card)]
                    for name, values in zip(leeway.terms.columns, stable.values, strict=True)
                    if name not in _BOUNDS
                }
                ballots.append({leeway.terms.reason: rivals})
        return tally(ballots)

    def _marked(self, answers: Answers, certainty: Certainty) -> Flags:
        flags = np.zeros(len(self._computed), bool)
        for leeway in answers.leeways:
            if leeway.field == self.field.name and leeway.terms.certainty is certainty:
                flags |= leeway.where
        return flags

    def _allowed(self, bits: Bits) -> Flags:
        allowed: Flags = bits == self._computed
        for leeway in self._leeways:
            allowed |= judge.permitted(leeway, bits, self.field.type)
        return allowed


def _part(leeway: Leeway, flags: Flags, terms: Terms) -> Leeway:
    """The leeway where the flags are set, with the columns that the new terms name."""
    columns = dict(zip(leeway.terms.columns, leeway.values, strict=True))
    values = tuple(columns[name][flags[leeway.where]] for name in terms.columns)
    return Leeway(leeway.field, terms, leeway.where & flags, values)


def _disagreement(computed: Vector, card: Table, fields: list[_FieldRuns]) -> str:
    forbidden = sum(int(each.forbidden.sum()) for each in fields)
    differing = sum(int((each.forbidden | each.surprising).sum()) for each in fields)
    for each in fields:
        if (flags := each.forbidden if forbidden else each.surprising).any():
            example = judge.example(computed, card, each.field, int(flags.argmax()))
            summary = f"{counted(differing, 'value')}, {forbidden:,} of them outside what the oracle allows"
            return "\n".join([summary, *example_lines(example, "oracle", "card")])
    return ""
