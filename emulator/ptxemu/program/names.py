"""What each name in a scope stands for."""

from __future__ import annotations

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


class Reference(NamedTuple):
    """A .texref, .surfref or .samplerref."""

    handle: int
    type: str


Entity = Registers | Memory | Reference | Routine | Label | tree.Targets


class Names:
    """One scope. A register of a range such as `%r<100>` comes to exist when it is first named."""

    def __init__(self, outer: Names | None = None, routine: Routine | None = None) -> None:
        self._outer = outer
        self._routine = routine
        self._entities: dict[str, Entity] = {}
        self._ranges: dict[str, tree.Variable] = {}

    def declare(self, name: str, entity: Entity, line: int) -> None:
        if name in self._entities and name != "_":
            raise Refused(f"{name} is declared twice", line)
        self._entities[name] = entity

    def declare_registers(self, variable: tree.Variable) -> None:
        if variable.dimensions or variable.type not in TYPES or variable.initialiser is not None:
            raise Refused(f"{variable.name} cannot be a register: it needs a place in memory", variable.line)
        if variable.count is None:
            self.declare(variable.name, self._registers(variable.name, variable), variable.line)
        elif self._ranges.setdefault(variable.name, variable) is not variable:
            raise Refused(f"{variable.name}<> is declared twice", variable.line)

    def find(self, name: str) -> Entity | None:
        found = self._entities.get(name)
        if found is None and self._ranges:
            found = self._in_range(name)
        return self._outer.find(name) if found is None and self._outer else found

    def _in_range(self, name: str) -> Entity | None:
        for split in range(max(len(name.rstrip("0123456789")), len(name) - 8), len(name)):
            variable = self._ranges.get(name[:split])
            if variable and (number := int(name[split:])) < (variable.count or 0):
                spelled = f"{variable.name}{number}"
                if spelled not in self._entities:
                    self._entities[spelled] = self._registers(spelled, variable)
                return self._entities[spelled]
        return None

    def _registers(self, name: str, variable: tree.Variable) -> Registers:
        if self._routine is None:
            raise Refused(f"the register {name} is declared outside any function", variable.line)
        declared = TYPES[variable.type]
        part, count = (TYPES["b64"], 2) if declared.width == 128 else (declared, 1)
        parts = tuple([Register(name, part) for _ in range(count * variable.vector)])
        self._routine.registers += parts
        return Registers(declared, variable.vector, parts)
