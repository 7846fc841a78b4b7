"""Binds an instruction by copying an earlier one of the same shape.

`add.s32 %r1, %r2, 4` and `add.s32 %x, %y, 4` pass the same checks and choose the same definition if their
registers have the same types. So the checks run once, and later ops differ only in their registers and labels.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ptxemu.interface import Label
from ptxemu.isa.form import Form
from ptxemu.isa.notation import Definition
from ptxemu.program.names import Memory, Names, Registers
from ptxemu.program.ops import Destination, Op, Register, Routine, Source
from ptxemu.syntax import tree

Blanks = dict[Register | Label | None, int]
"""The registers and labels of one instruction, numbered as they first appear."""


class Template(NamedTuple):
    """The parts of an op that keep nothing else of its module alive."""

    blanks: Blanks
    definition: Definition
    form: Form
    communicates: bool
    sources: tuple[tuple[str, Source | list[Source]], ...]
    destinations: tuple[Destination | list[Destination], ...]
    links: tuple[tuple[str, Label | list[Label]], ...]
    guard: Source | None

    @classmethod
    def of(cls, op: Op, blanks: Blanks) -> "Template":
        operands = tuple(op.sources.items()), tuple(op.destinations), tuple(op.links.items())
        return cls(blanks, op.definition, op.form, op.communicates, *operands, op.guard)

    def filled(self, blanks: Blanks, routine: Routine, statement: tree.Instruction) -> Op:
        old, definition, form, communicates, sources, destinations, links, guard = self
        new: dict[Any, Any] = dict(zip(old, blanks))  # noqa: B905  (equal shapes have as many blanks)
        return Op(
            definition,
            form,
            {name: _renamed(source, new) for name, source in sources},
            [_renamed(destination, new) for destination in destinations],
            {name: new[label] for name, label in links} if links else {},
            None,
            guard and _renamed(guard, new),
            communicates,
            routine,
            statement,
        )


def describe(operands: Sequence[tree.Operand], names: Names, shape: list[Hashable], blanks: Blanks) -> bool:
    """Adds to `shape` all that the checks can see of the operands. False if one is too unusual to describe."""
    for operand in operands:
        if type(operand) is tree.Name:
            found = names.find(operand.name)
            if type(found) is Registers and len(found.parts) == 1:
                shape.append((blanks.setdefault(found.parts[0], len(blanks)), found.type.name, operand[1:]))
            elif found is None:  # a special register, or the sink
                shape.append(operand)
            elif type(found) is Label:
                shape.append((blanks.setdefault(found, len(blanks)), "label", operand[1:]))
            elif type(found) is Memory and not isinstance(found.base, tree.Variable):
                place = found.variable.space, found.space, found.role, found.offset, found.base is None
                shape.append((blanks.setdefault(found.base, len(blanks)), place, operand[1:]))
            else:
                return False
        elif type(operand) is tree.Group:
            shape.append((operand.mark, len(operand.items)))
            if not describe(operand.items, names, shape, blanks):
                return False
        elif type(operand) is tree.Element:
            return False
        else:
            shape.append(operand)
    return True


def _renamed(operand: Any, new: dict[Any, Any]) -> Any:
    """The first field of a Source or a Destination is its register, if it has one."""
    if type(operand) is list:
        return [_renamed(element, new) for element in operand]
    register = new.get(operand[0])
    return operand if register is None else tuple.__new__(type(operand), (register,) + operand[1:])  # noqa: RUF005
