"""An op as a handler sees it: its definition and form, and the rows that its operands are in."""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from itertools import count
from typing import Any, NamedTuple

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Definition
from ptxemu.isa.special import SPECIAL_REGISTERS
from ptxemu.program.ops import Destination, Op, Register, Source, Special
from ptxemu.syntax import tree
from ptxemu.syntax.types import TYPES

STACK_USED = Register("the stack in use", TYPES["u64"])
"""Stands for `Batch.stack_used`."""
Extra = Special | tree.Variable | Register | None
"""What has a row without being a kernel's register: a special register, a variable's address, the stack, the sink."""


class Area(Enum):
    REGISTERS = auto()
    EXTRAS = auto()
    TABLE = auto()
    """The step's operands, each a row's address and an offset. So one handler serves many ops."""


class Row(NamedTuple):
    area: Area
    place: int
    """The bytes that one thread has in the rows before it, or its index in the table."""
    width: int


class Input(NamedTuple):
    row: Row
    width: int
    offset: int | None
    """None if it is in the table."""
    constant: bool
    inverted: bool


class Output(NamedTuple):
    row: Row
    signed: bool


class Shape(NamedTuple):
    definition: Definition
    form: Form
    guard: Input | None
    sources: dict[str, Input | list[Input]]
    destinations: list[Output | list[Output]]


Locate = Callable[[Extra], tuple[Area, int]]


def shape_of(op: Op, locate: Locate) -> Shape:
    return Shape(
        op.definition,
        op.form,
        op.guard and input_of(op.guard, locate),
        {name: each(source, lambda item: input_of(item, locate)) for name, source in op.sources.items()},
        [each(destination, lambda item: _output_of(item, locate)) for destination in op.destinations],
    )


def general_shape_of(op: Op) -> Shape:
    """Its operands are in the table, in the order of `scalars`. The interpreter applies its guard."""
    places = count()
    return shape_of(replace(op, guard=None), lambda _: (Area.TABLE, next(places)))


def input_of(source: Source, locate: Locate) -> Input:
    base = source.base
    row = Row(*locate(base), source.width if base is None else width_of(base))
    in_table = row.area is Area.TABLE and (base is None or source.offset != 0)
    return Input(row, source.width, None if in_table else source.offset, base is None, source.inverted)


def _output_of(destination: Destination, locate: Locate) -> Output:
    register, written = destination
    row = Row(*locate(register), register.type.width if register else written.width)
    return Output(row, written.signed and row.width > written.width)


def width_of(base: Extra) -> int:
    if isinstance(base, Register):
        return base.type.width
    return SPECIAL_REGISTERS[base.name].width if isinstance(base, Special) else 64


def each(operand: Any, function: Callable[[Any], Any]) -> Any:
    return [*map(function, operand)] if isinstance(operand, list) else function(operand)


def scalars(op: Op | Shape) -> list[Any]:
    """The sources, and then the destinations."""
    operands = [*op.sources.values(), *op.destinations]
    if list not in map(type, operands):
        return operands
    return [item for operand in operands for item in (operand if isinstance(operand, list) else [operand])]
