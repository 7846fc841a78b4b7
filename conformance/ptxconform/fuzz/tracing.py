"""Follows a program with the oracle, one instruction at a time, to find the rows with one legal result."""

import numpy as np
from numpy.typing import NDArray

from ptxconform import oracle
from ptxconform.fuzz.program import EXTRA_TRIPS, Control, Flow, Program, Step, table
from ptxconform.fuzz.shapes import CARRY_IN, CARRY_OUT
from ptxconform.model import values
from ptxconform.model.answers import Answers, Leeway
from ptxconform.model.table import Field, Table
from ptxconform.probes.tools import registers

Flags = NDArray[np.bool_]


class Trace:
    def __init__(self, program: Program) -> None:
        self.registers = {name: np.array(column, np.uint64) for name, column in program.values.items()}
        self.open = np.zeros(program.rows, bool)
        """The rows in which some instruction may give more than one result."""
        self._carry = np.zeros(program.rows, np.uint64)
        self._chain = np.full(program.rows, "", "U3")
        for control, steps in program.regions():
            for active in self._passes(control):
                # The manual promises the flag in straight-line code only.
                self._chain[:] = ""
                for step in steps:
                    self._step(step, active)

    def _passes(self, control: Control | None) -> list[Flags]:
        if control is None:
            return [np.ones(len(self.open), bool)]
        if control.flow is Flow.LOOP:
            return [self.registers[control.register] & EXTRA_TRIPS >= trip for trip in range(EXTRA_TRIPS + 1)]
        return [self._holds(control)]

    def _holds(self, control: Control) -> Flags:
        return np.asarray(self.registers[control.register] != control.negated)

    def _step(self, step: Step, active: Flags) -> None:
        guard = self._holds(step.control) if step.control and not step.region else True
        if len(rows := np.flatnonzero(active & guard & ~self.open)):
            self._execute(step, rows)
        for field in step.registers(step.shape.open_nans) if step.unifies_nans else ():
            elements = registers.elements(self.registers[field.name][active], field).copy()
            elements[values.is_nan(elements, field.type)] = np.iinfo(field.element).max
            self.registers[field.name][active] = elements.view(f"<u{field.size}")

    def _execute(self, step: Step, rows: NDArray[np.intp]) -> None:
        shape, sources = step.shape, {CARRY_IN: self._carry[rows]}
        for field in shape.sources:
            operand = step.operands[field.name]
            is_register = isinstance(operand, str)
            sources[field.name] = (
                self.registers[str(operand)][rows] if is_register else np.full(len(rows), operand, np.uint64)
            )
        answers = oracle.solve(registers.probe(shape.row, shape.signature, sources))
        for leeway in answers.leeways:
            field = answers.expected.layout.field(leeway.field)
            mended = step.unifies_nans and field in shape.open_nans
            loose = leeway.where & ~_only_nans(answers, leeway, field) if mended else leeway.where
            self.open[rows] |= loose.reshape(len(rows), -1).any(axis=1)
        for field in shape.results:
            self.registers[str(step.operands[field.name])][rows] = registers.whole(answers.expected, field)
        if shape.reads_carry:
            self.open[rows] |= self._chain[rows] != shape.chain
        if shape.writes_carry:
            self._carry[rows], self._chain[rows] = answers.expected[CARRY_OUT].ravel(), shape.chain


def _only_nans(answers: Answers, leeway: Leeway, field: Field) -> Flags:
    """Where all that the leeway allows is a NaN."""
    flags = values.is_nan(answers.expected[field.name].ravel(), field.type) & (not leeway.terms.anything)
    for column in leeway.values:
        flags[leeway.where] &= values.is_nan(column, field.type)
    return flags


def settled(program: Program) -> tuple[Program, Table] | None:
    """The program on its rows with one legal result, and those results. None if it has no such row."""
    if sum(step.shape.fusable for step in program.steps) > 1:
        return None
    trace = Trace(program)
    kept = np.flatnonzero(~trace.open)
    if not len(kept):
        return None
    results = {name: column[kept] for name, column in trace.registers.items()}
    return program.with_rows(kept.tolist()), table(program.outputs, results)
