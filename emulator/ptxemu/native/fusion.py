"""Finds the runs of ops that one handler may take together, and the registers that never leave theirs.

A run has no branch inside, and nothing by which threads communicate. So taking each warp through all of it in
turn differs from taking all warps through each op only for a program that has a race between warps.
"""

from collections.abc import Container, Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from ptxemu.interface import Label
from ptxemu.isa.notation import Kind, Native
from ptxemu.native.shapes import scalars
from ptxemu.program.kernel import Kernel
from ptxemu.program.ops import Destination, FrameSlot, Op, Register, Source

_LONGEST_RUN = 128
"""LLVM's time grows faster than a function's length."""


class Run(NamedTuple):
    start: int
    end: int
    loops: bool
    """The op at `end` branches back to `start`."""


class Runs:
    def __init__(self, kernel: Kernel, handled: Container[int]) -> None:
        """`handled` has the counters of the ops that have a handler."""
        self._ops = kernel.program.ops
        self._by_start: dict[int, Run] = {}
        self.kept: set[Register] = set()
        """The registers whose value may be read outside the run that wrote it, or before any has."""
        for routine in kernel.routines:
            counters = range(routine.entry.pc, routine.entry.pc + len(routine.ops))
            fusable = {pc for pc in counters if pc in handled and _is_fusable(self._ops[pc])}
            cuts = {counters.start, counters.stop, *(label.pc for label in routine.labels)}
            cuts |= {pc + after for pc in counters if pc not in fusable for after in (0, 1)}
            for first, stop in pairwise(sorted(cuts)):
                for start in range(first, stop, _LONGEST_RUN):
                    end = min(start + _LONGEST_RUN, stop)
                    self._note_registers(start, end)
                    if start in fusable:
                        self._by_start[start] = self._loop_from(start, fusable) or Run(
                            start, end, loops=False
                        )
        self.read_unset = self.kept - _written_first(kernel) | {
            each.activations for each in kernel.routines[:-1]
        }
        """The registers that must start as zero."""

    def __iter__(self) -> Iterator[Run]:
        return iter(self._by_start.values())

    def _loop_from(self, start: int, fusable: set[int]) -> Run | None:
        """A loop's body may have labels in it."""
        end = start
        while end in fusable and end - start < _LONGEST_RUN:
            end += 1
        target = self._ops[end].links.get("target") if end < len(self._ops) else None
        return Run(start, end, loops=True) if isinstance(target, Label) and target.pc == start else None

    def _note_registers(self, start: int, end: int) -> None:
        written: set[Register] = set()
        for op in self._ops[start:end]:
            self.kept |= {register for register in _registers_read(op) if register not in written}
            written.update(_registers_written(op))


def _written_first(kernel: Kernel) -> set[Register]:
    """The registers that every thread writes on its way into the kernel, before it reads them."""
    read: set[Register] = set()
    written: set[Register] = set()
    for op in takewhile(lambda op: op.definition.kind is not Kind.CONTROL, kernel.routine.ops):
        read.update(_registers_read(op))
        written.update(register for register in _registers_written(op) if register not in read)
    return written


def _is_fusable(op: Op) -> bool:
    return not op.communicates and op.definition.native is not Native.TRACE_APART


def _registers_read(op: Op) -> Iterator[Register]:
    """With those that a guard may leave as they were, and those that a call or a return passes."""
    passed = op.call and [op.call.callee, *op.call.arguments]
    returned = op.routine.returns if op.definition.native is Native.RETURN else []
    for operand in (op.guard, *scalars(op), *(passed or returned)):
        if isinstance(operand, Source):
            bases = operand.base, operand.scaled and operand.scaled[0]
            yield from (base for base in bases if isinstance(base, Register))
        elif isinstance(operand, Destination):
            yield from [operand.register] if op.guard and operand.register else []
        elif isinstance(operand, tuple) and not isinstance(operand, FrameSlot):
            yield from operand


def _registers_written(op: Op) -> Iterator[Register]:
    return (each.register for each in scalars(op) if isinstance(each, Destination) and each.register)
