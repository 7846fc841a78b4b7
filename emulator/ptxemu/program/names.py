"""What each name in a scope stands for."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ptxemu.errors import Refused
from ptxemu.interface import Label
from ptxemu.program.ops import Register, Routine
from ptxemu.syntax import tree
from ptxemu.syntax.types import TYPES, Type


@dataclass(eq=False, slots=True)
class Registers:
    """A register as declared, and the parts that hold it."""

    type: Type
    vector: int
    parts: tuple[Register, ...]


class Memory(NamedTuple):
    """A variable in memory, which lies at `base + offset` in `space`."""

    variable: tree.Variable
    space: str
    """Not always the declared one: a function's .param variables lie in its local frame."""
    base: Register | tree.Variable | None
    offset: int = 0
    role: str = ""
    """`input` or `result`, if it is in its function's signature."""


class Reference(NamedTuple):
    """A .texref, .surfref or .samplerref."""

    handle: int
    type: str


Entity = Registers | Memory | Reference | Routine | Label | tree.Targets


class Names:
    """One scope. A register of a range such as `%r<100>` comes to exist when it is first named."""

    def __init__(self, outer: Names | None, registers: list[Register]) -> None:
        """Each register that comes to exist is added to `registers`."""
        self._outer, self._registers = outer, registers
        self._scopes: Iterator[int] = outer._scopes if outer else itertools.count()
        self._number = next(self._scopes)
        self._entities: dict[str, Entity] = {}
        self._ranges: dict[str, tree.Variable] = {}
        self._lowest: dict[str, int] = {}
        """The lowest number after each stem, among the variables that were declared one by one."""

    def declare(self, name: str, entity: Entity, line: int) -> None:
        if name in self._entities:
            raise Refused(f"{name} is declared twice", line)
        if name[-1].isdigit() and not isinstance(entity, Label):
            stem, number, _ = _splits(name)[0]
            if stem in self._ranges and number < (self._ranges[stem].count or 0):
                raise Refused(f"{name} is declared twice", line)
            self._lowest[stem] = min(number, self._lowest.get(stem, number))
        self._entities[name] = entity

    def declare_registers(self, variable: tree.Variable) -> None:
        name, count = variable.name, variable.count
        if variable.dimensions or variable.type not in TYPES or variable.initialiser is not None:
            raise Refused(f"{name} cannot be a register: it needs a place in memory", variable.line)
        if count is None:
            self.declare(name, self._new_registers(name, variable), variable.line)
        elif self._ranges.setdefault(name, variable) is not variable:
            raise Refused(f"{name}<> is declared twice", variable.line)
        elif self._lowest.get(name, count) < count:
            raise Refused(f"{name}{self._lowest[name]} is declared twice", variable.line)

    def find(self, name: str) -> Entity | None:
        if (found := self._entities.get(name)) is not None:
            return found
        for stem, number, spelled in _splits(name) if self._ranges else ():
            variable = self._ranges.get(stem)
            if variable and number < (variable.count or 0):
                if (found := self._entities.get(spelled)) is None:
                    found = self._entities[spelled] = self._new_registers(spelled, variable)
                return found
        return self._outer.find(name) if self._outer else None

    def _new_registers(self, name: str, variable: tree.Variable) -> Registers:
        registers = _registers(self._number, name, variable.type, variable.vector)
        self._registers += registers.parts
        return registers


@lru_cache(maxsize=1 << 13)
def _registers(scope: int, name: str, type: str, vector: int) -> Registers:
    """Modules that name a register alike share it, and so can share bound operands. Two scopes of one never do."""
    declared = TYPES[type]
    part, count = (TYPES["b64"], 2) if declared.width == 128 else (declared, vector)
    parts = (Register(name, part),) if count == 1 else tuple(Register(name, part) for _ in range(count))
    return Registers(declared, vector, parts)


@lru_cache(maxsize=1 << 13)
def _splits(name: str) -> tuple[tuple[str, int, str], ...]:
    """Each way to read a name as a stem and a number, and its spelling without leading zeros. Long numbers first."""
    first = max(len(name.rstrip("0123456789")), len(name) - 8)
    splits = [(name[:split], int(name[split:])) for split in range(first, len(name))]
    return tuple([(stem, number, f"{stem}{number}") for stem, number in splits])
