"""A kernel as the tables that the interpreter reads."""

import os
from functools import cached_property, lru_cache

import numpy as np

from ptxemu import card
from ptxemu.isa import control, sync
from ptxemu.isa.notation import Kind
from ptxemu.isa.special import SPECIAL_REGISTERS
from ptxemu.machine import host
from ptxemu.machine.batch import EXITED, VECTOR
from ptxemu.native import compiler, handlers
from ptxemu.native.handlers import Input, Output, Shape
from ptxemu.native.records import OPERAND_WORDS, WORD, Action, Step
from ptxemu.numeric import sfu_rows
from ptxemu.numeric.arrays import Array
from ptxemu.program.kernel import Kernel
from ptxemu.program.ops import Call, Destination, Label, Op, Register, Routine, Source, Special
from ptxemu.syntax import tree

# Where an operand's row lies.
_CONSTANTS, _REGISTERS, _EXTRAS = range(3)

Extra = Special | tree.Variable | None
"""What has a row without being a register: a special register, a variable's address, or the sink."""


def of(kernel: Kernel) -> "Encoding":
    return _encoding(kernel, os.environ.get(sfu_rows.VARIABLE))


@lru_cache(maxsize=256)
def _encoding(kernel: Kernel, rows_file: str | None) -> "Encoding":
    """The special function unit's rows are compiled into its handlers, so each set has handlers of its own."""
    return Encoding(kernel, _HANDLERS.setdefault(rows_file, {}))


_HANDLERS: dict[str | None, dict[Shape, int]] = {}


class Encoding:
    def __init__(self, kernel: Kernel, loaded: dict[Shape, int]) -> None:
        self.kernel, self._loaded = kernel, loaded
        self.ops = {
            routine.entry.pc + at: op for routine in kernel.routines for at, op in enumerate(routine.ops)
        }
        self.shapes = {pc: shape for pc, op in self.ops.items() if (shape := _shape(op))}
        self._missing = set(self.shapes.values())
        barriers = [op for op in self.ops.values() if op.definition.kind is Kind.BARRIER]
        self.has_barriers = bool(barriers)
        self._barriers_are_plain = all(map(_is_plain_barrier, barriers))
        handed_back = [op for pc, op in self.ops.items() if self._action(pc, op)[0] == Action.HAND_BACK]
        self.leans_on_numpy = not all(
            op.definition.meaning is control.trap or _calls_driver(op) for op in handed_back
        )
        """NumPy takes steps in its ordinary course, so it needs batches of NumPy's size."""
        self.calls_driver = any(map(_calls_driver, handed_back))
        self.keeps_order = (
            kernel.blocks_communicate or self.calls_driver or any(map(_reads_clock, handed_back))
        )
        """Its result depends on the order of its blocks."""

    def missing_handlers(self) -> int:
        self._missing = {shape for shape in self._missing if shape not in self._loaded}
        return len(self._missing)

    @cached_property
    def tables(self) -> "Tables":
        for shape in self._missing - self._loaded.keys():
            self._loaded[shape] = compiler.address_of(handlers.build(shape))
        tables = Tables(self.kernel)
        for pc, op in self.ops.items():
            action, target = self._action(pc, op)
            tables.add(pc, op, action, self._loaded[self.shapes[pc]] if action == Action.HANDLE else target)
        tables.finish()
        return tables

    def _action(self, pc: int, op: Op) -> tuple[Action, int]:
        meaning, label = op.definition.meaning, op.links.get("target")
        if pc in self.shapes:
            return Action.HANDLE, 0
        if isinstance(label, Label):
            return Action.BRANCH, label.pc
        if meaning is control.exit_ or (meaning is control.ret and op.routine.syntax.is_kernel):
            return Action.BRANCH, EXITED
        if meaning is sync.sync_warp or (op.definition.kind is Kind.BARRIER and self._barriers_are_plain):
            return Action.CONVERGE, 0
        return Action.HAND_BACK, 0


class Tables:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.steps = np.zeros((len(kernel.program.ops), len(Step)), np.int64)
        self.steps_address = host.address_of(self.steps)
        self.extras: dict[Extra, int] = {}
        """Each has a row of 8 bytes a thread, in this order."""
        self._constants: dict[tuple[int, int], int] = {}
        self._operands: list[tuple[int, int, int, int]] = []

    def add(self, pc: int, op: Op, action: Action, target: int) -> None:
        guard = 0 if op.guard is None else 1 + op.guard.inverted
        self.steps[pc] = action, target, len(self._operands), guard, op.communicates
        operands = [op.guard] if op.guard else []
        for operand in operands + _scalars(op) if action == Action.HANDLE else operands:
            self._operands.append(self._row(operand))

    def finish(self) -> None:
        vectors = [
            np.full(VECTOR * WORD // size, value, f"u{size}").view(np.uint8)
            for value, size in self._constants
        ]
        self._pool = np.array(vectors, np.uint8)
        self._pool_address = host.address_of(self._pool)
        table = np.array(self._operands, np.uint64).reshape(-1, 1 + OPERAND_WORDS).view(np.int64)
        self._area, self._template = table[:, 0].copy(), table[:, 1:].copy()

    def operands(self, registers: int, extras: int, stride: int) -> Array:
        """The operand table for a batch whose rows start at these addresses."""
        table = self._template.copy()
        bases, scales = np.array([[self._pool_address, registers, extras], [1, stride, stride]]).take(
            self._area, 1
        )
        table[:, 0] = table[:, 0] * scales + bases
        return table

    def _row(self, operand: Source | Destination) -> tuple[int, int, int, int]:
        """Its area, its place there, the bytes from one thread to the next, and the offset to add."""
        base, offset = (
            (operand.base, operand.offset % (1 << 64))
            if isinstance(operand, Source)
            else (operand.register, 0)
        )
        if isinstance(base, Register):
            return _REGISTERS, self._kernel.register_offsets[base], base.type.size, offset
        if isinstance(operand, Source) and base is None:
            constant = offset % (1 << operand.width), max(operand.width // 8, 1)
            return (
                _CONSTANTS,
                self._constants.setdefault(constant, len(self._constants)) * VECTOR * WORD,
                0,
                0,
            )
        return _EXTRAS, self.extras.setdefault(base, len(self.extras)) * WORD, extra_width(base) // 8, offset


def extra_width(extra: Extra) -> int:
    return SPECIAL_REGISTERS[extra.name].width if isinstance(extra, Special) else 64


def _scalars(op: Op) -> list[Source | Destination]:
    operands = *op.sources.values(), *op.destinations
    return [
        scalar for operand in operands for scalar in (operand if isinstance(operand, list) else [operand])
    ]


def _shape(op: Op) -> Shape | None:
    if not handlers.can_handle(op.definition):
        return None
    try:
        sources = tuple(
            (name, tuple(map(_input, source)) if isinstance(source, list) else _input(source))
            for name, source in op.sources.items()
        )
    except _NeedsNumPy:
        return None
    destinations = (
        tuple(map(_output, each)) if isinstance(each, list) else _output(each) for each in op.destinations
    )
    return Shape(op.definition, op.form, sources, tuple(destinations))


class _NeedsNumPy(Exception):
    pass


def _input(source: Source) -> Input:
    base = source.base
    if source.scaled or _ticks(source):
        raise _NeedsNumPy
    stored = (
        base.type.width if isinstance(base, Register) else source.width if base is None else extra_width(base)
    )
    return Input(stored, source.width, base is not None and source.offset != 0, source.inverted)


def _output(destination: Destination) -> Output:
    written = destination.type
    stored = destination.register.type.width if destination.register else written.width
    return Output(stored, written.signed and stored > written.width)


def _ticks(operand: Source | Destination) -> bool:
    base = operand.base if isinstance(operand, Source) else None
    return isinstance(base, Special) and SPECIAL_REGISTERS[base.name].ticks


def _reads_clock(op: Op) -> bool:
    return any(map(_ticks, _scalars(op)))


def _calls_driver(op: Op) -> bool:
    call = op.links.get("call")
    return isinstance(call, Call) and isinstance(call.callee, Routine) and call.callee.syntax.body is None


def _is_plain_barrier(op: Op) -> bool:
    barrier = op.sources["a"]
    return (
        len(op.sources) == 1
        and isinstance(barrier, Source)
        and not barrier.base
        and barrier.offset < card.BARRIERS
    )
