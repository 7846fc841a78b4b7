"""What each name in a scope stands for."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ptxemu.errors import Refused
from ptxemu.interface import Label
from ptxemu.program.ops import Register, Routine
from ptxemu.syntax import tree
from ptxemu.syntax.types import TYPES, Type


class Registers(NamedTuple):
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
        self._entities: dict[str, Entity] = {}
        self._ranges: dict[str, tree.Variable] = {}
        self._lowest: dict[str, int] = {}
        """The lowest number after each stem, among the variables that were declared one by one."""

    def declare(self, name: str, entity: Entity, line: int) -> None:
        if name in self._entities:
            raise Refused(f"{name} is declared twice", line)
        if name[-1].isdigit() and not isinstance(entity, Label):
            stem, number = _splits(name)[0]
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
        found = self._entities.get(name)
        if found is None and self._ranges:
            found = self._in_range(name)
        return self._outer.find(name) if found is None and self._outer else found

    def _in_range(self, name: str) -> Entity | None:
        for stem, number in _splits(name):
            variable = self._ranges.get(stem)
            if variable and number < (variable.count or 0):
                spelled = f"{stem}{number}"
                if spelled not in self._entities:
                    self._entities[spelled] = self._new_registers(spelled, variable)
                return self._entities[spelled]
        return None

    def _new_registers(self, name: str, variable: tree.Variable) -> Registers:
        declared = TYPES[variable.type]
        part, count = (TYPES["b64"], 2) if declared.width == 128 else (declared, variable.vector)
        parts = (Register(name, part),) if count == 1 else tuple(Register(name, part) for _ in range(count))
        self._registers += parts
        return Registers(declared, variable.vector, parts)


@lru_cache(maxsize=1 << 12)
def _splits(name: str) -> tuple[tuple[str, int], ...]:
    """The ways to read a name as a stem and a number, the longest number first."""
    first = max(len(name.rstrip("0123456789")), len(name) - 8)
    return tuple((name[:split], int(name[split:])) for split in range(first, len(name)))
