"""Cuts a failing program down until no single edit keeps it failing.

Hypothesis shrinks its own choices, and dropping one changes the values that reach every later instruction. Here
the oracle supplies what a removed instruction gave, so the rest can still fail.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from ptxconform.fuzz.building import LETTERS
from ptxconform.fuzz.program import Program, Step
from ptxconform.fuzz.tracing import Trace
from ptxconform.fuzz.trial import Trial
from ptxconform.probes.tools import registers

Attempt = Callable[[Program], Trial | None]


def shrink(trial: Trial, attempt: Attempt, seconds: float) -> tuple[Trial, bool]:
    """The smallest trial with the same verdict, and whether the time was enough."""
    deadline = time.monotonic() + seconds

    def first_to_fail(candidates: Iterator[Program]) -> Trial | None:
        for candidate in candidates:
            if time.monotonic() > deadline:
                break
            if (tried := attempt(candidate)) and tried.verdict is trial.verdict:
                return tried
        return None

    before = None
    while before is not trial:
        before = trial
        for edits in (_fewer_rows, _fewer_steps, _plainer_steps, _plainer_values):
            while smaller := first_to_fail(edits(trial.program)):
                trial = smaller
    finished = time.monotonic() <= deadline
    return first_to_fail(iter([_renumbered(trial.program)])) or trial, finished


def _fewer_rows(program: Program) -> Iterator[Program]:
    """Long stretches go first. A fault in divergence may need several rows."""
    rows, size = range(program.rows), program.rows // 2
    while size:
        for start in reversed(range(0, len(rows), size)):
            yield program.with_rows([*rows[:start], *rows[start + size :]])
        size //= 2


def _fewer_steps(program: Program) -> Iterator[Program]:
    steps = program.steps
    for length in range(1, len(steps)):
        yield replace(program, steps=steps[:length])
    for index, step in enumerate(steps if len(steps) > 1 else ()):
        rest = steps[:index] + steps[index + 1 :]
        after = Trace(replace(program, steps=steps[: index + 1])).registers
        results = {each.name: after[each.name].tolist() for each in step.registers(step.shape.results)}
        yield Program(rest, {**program.values, **results})
        yield replace(program, steps=rest)


def _plainer_steps(program: Program) -> Iterator[Program]:
    for control in dict.fromkeys(step.control for step in program.steps if step.control):
        steps = (replace(step, control=None) if step.control == control else step for step in program.steps)
        yield replace(program, steps=tuple(steps))
    for index, step in enumerate(program.steps):
        if step.control:
            yield _with_step(program, index, replace(step, control=None))
        if step.unifies_nans:
            yield _with_step(program, index, replace(step, unifies_nans=False))
        yield from _own_registers(program, index)


def _own_registers(program: Program, index: int) -> Iterator[Program]:
    """Gives a constant, or an operand that shares its register, a register of its own."""
    step, uses = program.steps[index], _uses(program)
    before = Trace(replace(program, steps=program.steps[:index])).registers
    for field in (*step.shape.sources, *step.shape.results):
        operand, name = step.operands[field.name], f"{LETTERS[registers.width(field)]}{len(program.values)}"
        if isinstance(operand, int) or uses.count(operand) > 1:
            column = [operand] * program.rows if isinstance(operand, int) else before[operand].tolist()
            changed = _with_step(program, index, replace(step, operands={**step.operands, field.name: name}))
            yield replace(changed, values={**program.values, name: column})


def _plainer_values(program: Program) -> Iterator[Program]:
    """Clears bits, many at a time first."""
    for field in program.inputs.fields:
        column = program.values[field.name]
        for mask in _stretches(registers.width(field)):
            if any(bits & mask for bits in column):
                yield replace(
                    program, values={**program.values, field.name: [bits & ~mask for bits in column]}
                )


def _stretches(width: int) -> Iterator[int]:
    for size in (width >> halvings for halvings in range(width.bit_length())):
        yield from ((1 << size) - 1 << start for start in range(0, width, size))


def _with_step(program: Program, index: int, step: Step) -> Program:
    return replace(program, steps=(*program.steps[:index], step, *program.steps[index + 1 :]))


def _uses(program: Program) -> list[str]:
    """Every mention of a register, in order."""
    return [
        name
        for step in program.steps
        for name in (step.control and step.control.register, *step.operands.values())
        if isinstance(name, str)
    ]


def _renumbered(program: Program) -> Program:
    names = {old: f"{old[0]}{number}" for number, old in enumerate(dict.fromkeys(_uses(program)))}
    steps = [
        replace(
            step,
            operands={
                key: names[each] if isinstance(each, str) else each for key, each in step.operands.items()
            },
            control=step.control and replace(step.control, register=names[step.control.register]),
        )
        for step in program.steps
    ]
    return Program(tuple(steps), {new: program.values[old] for old, new in names.items()})
