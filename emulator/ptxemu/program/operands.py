"""Checks an instruction's operands against one signature, and binds them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ptxemu import card
from ptxemu.interface import Label
from ptxemu.isa.form import Form
from ptxemu.isa.matching import Match, Parameter
from ptxemu.isa.notation import Since
from ptxemu.isa.special import NEWER_REGISTERS, SPECIAL_REGISTERS
from ptxemu.program import data, linking
from ptxemu.program.names import Entity, Memory, Names, Reference, Registers
from ptxemu.program.ops import Call, Destination, Register, Routine, Source, Special
from ptxemu.syntax import tree
from ptxemu.syntax.types import TYPES, Type

_AXES = {letter: axis for letters in ("xyzw", "rgba") for axis, letter in enumerate(letters)}


class Mismatch(Exception):
    """The operands do not fit this signature. Another may take them."""


class Binder:
    """Gathers the bound operands of one instruction."""

    def __init__(self, match: Match, names: Names, routine: Routine) -> None:
        self.names, self.routine = names, routine
        self.definition, self.since = match.definition, match.since
        self.sources: dict[str, Source | list[Source]] = {}
        self.destinations: list[Destination | list[Destination]] = []
        self.links: dict[str, Label | list[Label]] = {}
        self.call: Call | None = None
        self.routines_named: list[Routine] = []
        self._form = match.form
        self._details: list[tuple[str, str | int]] = []

    @property
    def form(self) -> Form:
        return replace(self._form, details=tuple(self._details)) if self._details else self._form

    def bind(self, parameter: Parameter, operand: tree.Operand, alone: bool = True) -> None:
        name, role = parameter.name, parameter.role
        if name in self.definition.operand_needs:
            self.since = self.since.later(self.definition.operand_needs[name])
        if register := self._plain_register(parameter, operand):
            if role == "value":
                self.sources[name] = Source(register, register.type.width)
            else:
                self.destinations.append(Destination(register, parameter.type))
        elif role == "value":
            if isinstance(operand, tree.Integer) and name in self.definition.no_constants.split():
                raise Mismatch(f"operand {name} must be a register")
            sources = [self.source(item, wanted) for item, wanted in self._elements(parameter, operand)]
            self.sources[name] = sources if parameter.count or len(sources) > 1 else sources[0]
        elif role == "destination":
            if operand == tree.Name("_") and alone and self._form.opcode not in ("atom", "mbarrier"):
                raise Mismatch("the destination must be a register")
            written = [self._destination(item, wanted) for item, wanted in self._elements(parameter, operand)]
            self.destinations.append(written if parameter.count or len(written) > 1 else written[0])
        elif role == "address":
            self.sources[name] = self._address(operand, parameter.space)
        elif role == "immediate":
            if not isinstance(operand, tree.Integer):
                raise Mismatch(f"operand {name} must be an integer constant")
            self._details.append((f"#{name}", operand.value))
        elif role in ("label", "labels"):
            self.links[name] = self._label(operand) if role == "label" else self._labels(operand)
        elif isinstance(operand, tree.Group) and (operand.mark, len(operand.items)) == (
            role,
            len(parameter.members),
        ):
            for member, item in zip(parameter.members, operand.items, strict=True):
                self.bind(member, item, alone=False)
        else:
            members = [member.name for member in parameter.members]
            raise Mismatch("expected " + ("|".join(members) if role == "|" else f"[{', '.join(members)}]"))

    def entity(self, name: str) -> Entity:
        found = self.names.find(name)
        if found is None:
            newer = NEWER_REGISTERS.get(name)
            raise Mismatch(f"{name} {card.needs(newer)}" if newer else f"{name} is not declared")
        return found

    def resolved(self, routine: Routine) -> Routine:
        if linking.is_unresolved(routine):
            raise Mismatch(linking.why_unresolved(routine.name))
        return routine

    def source(self, operand: tree.Operand | Register, wanted: Type) -> Source:
        if isinstance(operand, tree.Name):
            found = self.names.find(operand.name)
            if operand.prefix and (operand.prefix, wanted.kind) != ("!", "p"):
                raise Mismatch(f"{operand.name} cannot take '{operand.prefix}' here")
            if isinstance(found, Registers):
                register = self._register(operand, found, wanted)
                if operand.offset and wanted.kind in "fp":
                    raise Mismatch(f"{operand.name} cannot take an offset here")
                return Source(register, wanted.width, operand.offset, bool(operand.prefix))
            if found is None and operand.name in SPECIAL_REGISTERS:
                return self._special(operand, wanted)
            return self._named_address(operand, wanted)
        if isinstance(operand, Register):
            return Source(operand, wanted.width)
        if isinstance(operand, tree.Element):
            return self._named_address(operand, wanted)
        bits = None if isinstance(operand, tree.Group) else data.constant_bits(operand, wanted)
        if bits is None:
            raise Mismatch(f"expected a register or constant of type {wanted}")
        return Source(None, wanted.width, bits)

    def _plain_register(self, parameter: Parameter, operand: tree.Operand) -> Register | None:
        """A shortcut for most operands: a bare scalar register that has just the width that is wanted."""
        if not isinstance(operand, tree.Name) or operand.selector or operand.prefix or operand.offset:
            return None
        if parameter.count or parameter.role not in ("value", "destination") or self.definition.braced:
            return None
        found, wanted = self.names.find(operand.name), parameter.type
        if not isinstance(found, Registers) or len(found.parts) > 1 or found.type.width != wanted.width:
            return None
        return found.parts[0] if found.type is wanted or "b" in (found.type.kind, wanted.kind) else None

    def _destination(self, operand: tree.Operand | Register, wanted: Type) -> Destination:
        if isinstance(operand, Register):
            return Destination(operand, wanted)
        if isinstance(operand, tree.Name) and not operand.prefix and not operand.offset:
            if operand.name == "_":
                return Destination(None, wanted)
            if operand.name not in SPECIAL_REGISTERS and isinstance(
                found := self.entity(operand.name), Registers
            ):
                return Destination(self._register(operand, found, wanted), wanted)
        raise Mismatch("the destination must be a register")

    def _elements(
        self, parameter: Parameter, operand: tree.Operand
    ) -> list[tuple[tree.Operand | Register, Type]]:
        """The scalars that make up an operand, each with its type."""
        wanted, count = parameter.type, parameter.count or 1
        if isinstance(operand, tree.Name):
            operand = self._without_details(parameter, operand)
        items: tuple[tree.Operand | Register, ...] = (operand,)
        if isinstance(operand, tree.Group) and operand.mark == "{":
            items = operand.items
            if not parameter.count and self._form.opcode not in ("mov", "suld", "sust"):
                raise Mismatch(f"operand {parameter.name} must be a scalar")
        elif count > 1 and isinstance(operand, tree.Name) and not operand.selector:
            items = self._whole_vector(operand.name)
        elif parameter.name in self.definition.braced.split():
            raise Mismatch(f"operand {parameter.name} must be a vector in braces")
        if count < len(items) and len(items) in (2, 4) and parameter.name in self.definition.padded.split():
            count = len(items)
        if len(items) != count:
            raise Mismatch(
                f"operand {parameter.name} must be " + (f"a vector of {count}" if count > 1 else "a scalar")
            )
        if wanted.width < 128:
            typed = [(items[0], parameter.first_type or wanted), *((item, wanted) for item in items[1:])]
            return [(item, self._type_among(items, item, type)) for item, type in typed]
        found = self.entity(items[0].name) if isinstance(items[0], tree.Name) else None
        if not isinstance(found, Registers) or found.type != wanted or count > 1:
            raise Mismatch(f"operand {parameter.name} must be a .b128 register")
        return [(half, half.type) for half in found.parts[:2]]

    def _type_among(self, items: Sequence[object], item: object, wanted: Type) -> Type:
        """Beside an untyped register in a vector, a constant of another kind stands for its bits."""
        if not isinstance(item, tree.Integer | tree.Float) or data.constant_bits(item, wanted) is not None:
            return wanted
        bits = TYPES.get(f"b{wanted.width}")
        found = (self.names.find(each.name) for each in items if isinstance(each, tree.Name))
        return (
            bits
            if bits and any(isinstance(each, Registers) and each.type is bits for each in found)
            else wanted
        )

    def _without_details(self, parameter: Parameter, operand: tree.Name) -> tree.Name:
        if parameter.negatable and operand.prefix == "-":
            self._details.append((f"-{parameter.name}", 1))
            operand = operand._replace(prefix="")
        if parameter.selector and re.fullmatch(parameter.selector, operand.selector) and operand.selector:
            self._details.append((f"{parameter.name}.", operand.selector))
            operand = operand._replace(selector="")
        return operand

    def _whole_vector(self, name: str) -> tuple[tree.Name, ...]:
        special = SPECIAL_REGISTERS.get(name)
        found = None if special else self.entity(name)
        length = found.vector if isinstance(found, Registers) else 4 if special and special.vector else 1
        return tuple(tree.Name(name, axis) for axis in "xyzw"[:length])

    def _register(self, operand: tree.Name, found: Registers, wanted: Type) -> Register:
        declared = found.type
        axis = _AXES.get(operand.selector, 4) if found.vector > 1 or operand.selector else 0
        if axis >= found.vector or (operand.selector and found.vector == 1):
            spelled = f"{operand.name}.{operand.selector}".rstrip(".")
            raise Mismatch(f"{spelled} is not a scalar that this operand takes")
        kinds = {"u" if declared.name == "f16x2" and wanted.kind != "f" else declared.kind, wanted.kind}
        alike = declared == wanted or kinds <= {"u", "s"} or ("b" in kinds and "p" not in kinds)
        alike |= self.definition.loose_floats and wanted.name == "f32" and declared.kind in "us"
        may_be_wider = self.definition.wider and declared.width < 128
        if not alike or declared.width < wanted.width or (declared.width > wanted.width and not may_be_wider):
            raise Mismatch(f"{operand.name} is a {declared} register, and this operand is {wanted}")
        return found.parts[axis]

    def _special(self, operand: tree.Name, wanted: Type) -> Source:
        special = SPECIAL_REGISTERS[operand.name]
        self.since = self.since.later(special.since)
        if not (self.definition.symbols or self._form.opcode == "cvt"):
            raise Mismatch(f"only mov and cvt can read {operand.name}")
        if special.vector != (operand.selector in _AXES) or (operand.selector and not special.vector):
            raise Mismatch(
                f"{operand.name} " + ("needs .x, .y, .z or .w" if special.vector else "is a scalar")
            )
        narrowest = 8 if self.definition.wider else special.narrowest
        if wanted.kind == "f" or not min(narrowest, special.width) <= wanted.width <= special.width:
            raise Mismatch(f"{operand.name} has {special.width} bits, and this operand is {wanted}")
        if special.locates_reserve:
            self.routine.variables[linking.RESERVED] = None
        return Source(Special(operand.name, _AXES.get(operand.selector, 0)), wanted.width, operand.offset)

    def _named_address(self, operand: tree.Name | tree.Element, wanted: Type) -> Source:
        name = operand[0]
        found = self.entity(name)
        if isinstance(found, Reference) and wanted.width == 64:
            if found.type not in self.definition.references.split():
                raise Mismatch(f"{name} is a .{found.type}, which this instruction does not take")
            return Source(None, 64, found.handle)
        if self.definition.symbols and self._form.opcode != "cvt" and wanted.kind in "bus":
            if isinstance(found, Memory):
                return self._memory(found, operand)._replace(width=wanted.width)
            if isinstance(found, Routine):
                self.routines_named.append(self.resolved(found))
                if found.syntax.is_kernel:
                    self.since = self.since.later(Since(3.1, 35))
                return Source(None, wanted.width, found.address)
        raise Mismatch(f"{name} is not a register or constant of type {wanted}")

    def _address(self, operand: tree.Operand, space: str) -> Source:
        if isinstance(operand, tree.Group) and operand.mark == "[" and len(operand.items) == 1:
            operand = operand.items[0]
        elif not isinstance(operand, tree.Element):
            raise Mismatch("expected an address in brackets")
        found = self.entity(operand[0]) if isinstance(operand, tree.Name | tree.Element) else None
        if isinstance(found, Memory) and isinstance(operand, tree.Name | tree.Element):
            return self._variable_address(found, operand, space)
        if space == "param" and "param::entry" not in self._form:
            if not self.routine.syntax.is_kernel:
                self._use_frame()
            elif "param::func" in self._form:
                raise Mismatch("in a kernel, .param::func needs the name of a call's argument or result")
        if isinstance(operand, tree.Integer):
            return Source(None, 64, operand.value % (1 << 64))
        if not isinstance(found, Registers) or not isinstance(operand, tree.Name) or operand.prefix:
            raise Mismatch(f"this is not an address in the {space} space")
        if found.type.kind not in "bus" or found.type.width > 64:
            raise Mismatch(f"{operand.name} is a {found.type} register, which cannot hold an address")
        return Source(self._register(operand, found, found.type), 64, operand.offset)

    def _variable_address(self, found: Memory, operand: tree.Name | tree.Element, space: str) -> Source:
        address = self._memory(found, operand)
        declared = found.variable.space
        if space == "generic" and declared not in ("param", "const"):
            return address._replace(offset=address.offset + card.WINDOWS[found.space])
        if space != declared:
            raise Mismatch(f"{found.variable.name} is in .{declared}, not in the {space} space")
        other_kind = "param::func" if found.space == "param" else "param::entry"
        if other_kind in self._form and self.routine.syntax.is_kernel:
            raise Mismatch(f"{found.variable.name} is not in .{other_kind}")
        if space != found.space:
            self._use_frame()
        return address

    def _use_frame(self) -> None:
        """A function's parameters and a call's arguments lie in local memory, so the access goes there."""
        slots = tuple(
            (slot, "local" if word.startswith("param") else word) for slot, word in self._form.slots
        )
        self._form = replace(self._form, slots=slots)

    def _memory(self, found: Memory, operand: tree.Name | tree.Element) -> Source:
        if isinstance(found.base, tree.Variable):
            self.routine.variables[found.base] = None
        if isinstance(operand, tree.Name):
            return Source(found.base, 64, found.offset + operand.offset)
        index, size = operand.subscript, data.element_size(found.variable)
        if isinstance(index, tree.Integer):
            return Source(found.base, 64, found.offset + index.value * size)
        counter = self.entity(index.name) if isinstance(index, tree.Name) else None
        if not (
            isinstance(index, tree.Name) and isinstance(counter, Registers) and counter.type.kind in "bus"
        ):
            raise Mismatch(f"the index of {operand.array} must be an integer")
        return Source(found.base, 64, found.offset + index.offset * size, scaled=(counter.parts[0], size))

    def _label(self, operand: tree.Operand) -> Label:
        found = self.entity(operand.name) if isinstance(operand, tree.Name) else None
        if not isinstance(found, Label):
            raise Mismatch("expected a label")
        return found

    def _labels(self, operand: tree.Operand) -> list[Label]:
        found = self.entity(operand.name) if isinstance(operand, tree.Name) else None
        if not isinstance(found, tree.Targets) or found.directive != ".branchtargets":
            raise Mismatch("expected the name of a .branchtargets list")
        return [self._label(tree.Name(name)) for name in found.names]
