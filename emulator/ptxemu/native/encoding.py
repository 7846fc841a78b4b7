"""A kernel as the tables that the interpreter reads."""

import threading
from functools import cached_property, lru_cache

import numpy as np

from ptxemu.interface import Label
from ptxemu.isa import control, sync
from ptxemu.isa.notation import Kind
from ptxemu.isa.special import SPECIAL_REGISTERS
from ptxemu.machine import host
from ptxemu.machine.barriers import is_plain
from ptxemu.machine.batch import EXITED
from ptxemu.native import compiler, handlers
from ptxemu.native.handlers import Input, Output, Shape
from ptxemu.native.records import WORD, Action, Step, step_words
from ptxemu.numeric.arrays import Array
from ptxemu.profiles import Profile
from ptxemu.program.kernel import Kernel
from ptxemu.program.ops import Destination, Op, Register, Routine, Source, Special
from ptxemu.syntax import tree

Extra = Special | tree.Variable | None
"""What has a row without being a register: a special register, a variable's address, or the sink."""


@lru_cache(maxsize=256)
def of(kernel: Kernel) -> "Encoding":
    return Encoding(kernel, _HANDLERS.setdefault(kernel.program.profile, {}))


_SHAPES: list[Shape] = []
_SHAPE_NUMBERS: dict[tuple[object, ...], int] = {}
_numbering = threading.Lock()
_HANDLERS: dict[Profile, dict[int, int]] = {}
"""The address of each shape's handler. A profile has its own, since its rows are compiled into them."""


class Encoding:
    def __init__(self, kernel: Kernel, loaded: dict[int, int]) -> None:
        self.kernel, self._loaded = kernel, loaded
        self.ops = {
            routine.entry.pc + at: op for routine in kernel.routines for at, op in enumerate(routine.ops)
        }
        self.shapes = {pc: shape for pc, op in self.ops.items() if (shape := _shape_number(op)) is not None}
        self._missing = set(self.shapes.values())
        barriers = [op for op in self.ops.values() if op.definition.kind is Kind.BARRIER]
        self.has_barriers = bool(barriers)
        self._barriers_are_plain = all(map(is_plain, barriers))
        self._actions = {pc: self._action(op) for pc, op in self.ops.items() if pc not in self.shapes}
        handed_back = [
            self.ops[pc] for pc, (action, _) in self._actions.items() if action == Action.HAND_BACK
        ]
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
            ir = handlers.build(_SHAPES[shape], self.kernel.program.profile)
            self._loaded[shape] = compiler.address_of(ir)
        steps = {pc: (self.ops[pc], action, target) for pc, (action, target) in self._actions.items()}
        for pc, shape in self.shapes.items():
            steps[pc] = self.ops[pc], Action.HANDLE, self._loaded[shape]
        return Tables(self.kernel, steps)

    def _action(self, op: Op) -> tuple[Action, int]:
        """For an op that has no handler."""
        meaning, label = op.definition.meaning, op.links.get("target")
        if isinstance(label, Label):
            return Action.BRANCH, label.pc
        if meaning is control.exit_ or (meaning is control.ret and op.routine.syntax.is_kernel):
            return Action.BRANCH, EXITED
        if meaning is sync.sync_warp or (op.definition.kind is Kind.BARRIER and self._barriers_are_plain):
            return Action.CONVERGE, 0
        return Action.HAND_BACK, 0


class Tables:
    """The steps and their operands. A row is known by the bytes that one thread has in the rows before it."""

    def __init__(self, kernel: Kernel, steps: dict[int, tuple[Op, Action, int]]) -> None:
        self._kernel = kernel
        self.extras: dict[Extra, int] = {}
        """Each has 8 bytes a thread."""
        records = []
        operands: list[tuple[int, bool, bool, int]] = []
        for op, action, target in steps.values():
            guard = 0 if op.guard is None else 1 + op.guard.inverted
            records.append(
                step_words(
                    action=action,
                    target=target,
                    first_operand=len(operands),
                    guard=guard,
                    communicates=op.communicates,
                )
            )
            used = [op.guard] if op.guard else []
            operands += map(self._operand, used + _scalars(op) if action == Action.HANDLE else used)
        self.steps = np.zeros((len(kernel.program.ops), len(Step)), np.int64)
        self.steps[list(steps)] = records
        self.steps_address = host.address_of(self.steps)
        self._operands = np.array(operands, np.uint64).reshape(-1, 4).view(np.int64)

    def operands(self, registers: int, extras: int, stride: int) -> Array:
        """For a batch whose rows start at these addresses."""
        weights = np.array((stride, 0, registers, 0, extras, 0, 0, 1), np.int64).reshape(4, 2)
        return self._operands.dot(weights)

    def _operand(self, operand: Source | Destination) -> tuple[int, bool, bool, int]:
        """Its row, whether that is among the registers or the extras, and its offset."""
        base, offset = (
            (operand.base, operand.offset) if isinstance(operand, Source) else (operand.register, 0)
        )
        if isinstance(base, Register):
            return self._kernel.register_offsets[base], True, False, offset % (1 << 64)
        if isinstance(operand, Source) and base is None:
            return 0, False, False, offset % (1 << 64)
        return self.extras.setdefault(base, len(self.extras)) * WORD, False, True, offset % (1 << 64)


def extra_width(extra: Extra) -> int:
    return SPECIAL_REGISTERS[extra.name].width if isinstance(extra, Special) else 64


def _scalars(op: Op) -> list[Source | Destination]:
    scalars: list[Source | Destination] = []
    for operand in (*op.sources.values(), *op.destinations):
        if isinstance(operand, list):
            scalars += operand
        else:
            scalars.append(operand)
    return scalars


def _shape_number(op: Op) -> int | None:
    """Its place in _SHAPES, or None if it has no handler. This runs for every op, so it looks up plain traits."""
    if not handlers.can_handle(op.definition):
        return None
    traits: list[object] = [op.definition, op.form.slots, op.form.details, *op.sources]
    address = op.sources.get("a") if op.definition.kind is Kind.EFFECT else None
    overwrites_address = False
    for operand in _scalars(op):
        if isinstance(operand, Destination):
            traits.append(operand.register and operand.register.type.width)
            overwrites_address |= isinstance(address, Source) and operand.register is address.base
        elif isinstance(operand.base, Register) and not operand.scaled:
            traits += operand.base.type.width, operand.offset != 0, operand.inverted
        elif operand.scaled or _ticks(operand):
            return None
        else:
            traits.append(_input(operand))
    key = (*traits, overwrites_address)
    if key not in _SHAPE_NUMBERS:
        with _numbering:
            _SHAPES.append(_shape(op, overwrites_address))
            _SHAPE_NUMBERS[key] = len(_SHAPES) - 1
    return _SHAPE_NUMBERS[key]


def _shape(op: Op, overwrites_address: bool) -> Shape:
    sources = tuple(
        (name, tuple(map(_input, source)) if isinstance(source, list) else _input(source))
        for name, source in op.sources.items()
    )
    destinations = (
        tuple(map(_output, each)) if isinstance(each, list) else _output(each) for each in op.destinations
    )
    return Shape(op.definition, op.form, sources, tuple(destinations), overwrites_address)


def _input(source: Source) -> Input:
    base = source.base
    stored = (
        base.type.width if isinstance(base, Register) else source.width if base is None else extra_width(base)
    )
    return Input(
        stored=stored,
        width=source.width,
        offset=base is not None and source.offset != 0,
        constant=base is None,
        inverted=source.inverted,
    )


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
    callee = op.call and op.call.callee
    return isinstance(callee, Routine) and callee.syntax.body is None
