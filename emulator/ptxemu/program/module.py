"""Validates a whole module and lays it out."""

import gc
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ptxemu import card
from ptxemu.errors import Refused
from ptxemu.interface import Label
from ptxemu.isa.notation import Since
from ptxemu.profiles import Profile
from ptxemu.program import data, legacy, linking
from ptxemu.program.instructions import decode
from ptxemu.program.names import Entity, Memory, Names, Reference, Registers
from ptxemu.program.ops import FrameSlot, Op, Place, Routine
from ptxemu.syntax import tree
from ptxemu.syntax.declarations import OPAQUE_TYPES
from ptxemu.syntax.parser import parse

_FIRST_REFERENCE = 0x7E00_0000
_VARIADIC_BYTES = 1024


@dataclass(eq=False)
class Program:
    """Immutable once built, so launches may share it. A program counter indexes `ops`."""

    profile: Profile
    files: dict[int, str]
    ops: list[Op] = field(default_factory=list)
    routines: dict[str, Routine] = field(default_factory=dict)
    kernels: dict[str, Routine] = field(default_factory=dict)
    addressed: dict[int, Routine] = field(default_factory=dict)
    """The routines that an indirect call may reach, by address."""
    variables: dict[tree.Variable, Memory] = field(default_factory=dict)
    """Global and constant."""
    initial: dict[tree.Variable, list[tuple[data.Initial, Entity | None]]] = field(default_factory=dict)
    """Their initial values, each with what it takes the address of."""
    constant_size: int = 0
    references: dict[str, int] = field(default_factory=dict)
    """The handle of each .texref, .surfref and .samplerref."""
    reference_types: dict[int, str] = field(default_factory=dict)


@lru_cache(maxsize=256)
def program_of(text: str, profile: Profile) -> Program:
    # Loading makes many objects and no garbage, so collections would only walk them again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _Builder(parse(text, profile.sm), profile).build()
    finally:
        if collecting:
            gc.enable()


class _Builder:
    def __init__(self, module: tree.Module, profile: Profile) -> None:
        if module.version < legacy.FIRST_MODERN_VERSION:
            functions = list(map(legacy.modernised, module.functions))
            module = replace(module, version=legacy.FIRST_MODERN_VERSION, functions=functions)
        self.module = module
        self.since = Since(module.version, module.target)
        self.program = Program(profile, module.files)
        self.names = Names()
        self.global_size = self.shared_size = 0

    def build(self) -> Program:
        program = self.program
        self.declare_routines()
        defined = {variable.name for variable in self.module.variables if not variable.extern}
        external = {v.name: v for v in self.module.variables if v.extern and v.name not in defined}
        variables = [v for v in self.module.variables if not v.extern or external.get(v.name) is v]
        for variable in variables:
            self.declare_static(variable, self.names)
        for variable in variables:
            self.initialise(variable, self.names)
        routines = dict.fromkeys(program.routines.values())
        for routine in routines:
            self.define(routine)
        for routine in linking.callees_first(routines, program.addressed.values()):
            for label in (routine.entry, *routine.labels):
                label.pc += len(program.ops)
            program.ops += routine.ops
        if self.shared_size > card.MAX_STATIC_SHARED:  # then one kernel may have too much
            for kernel in program.kernels.values():
                linking.lay_out_shared(linking.callees_first([kernel], program.addressed.values()))
        return program

    def declare_routines(self) -> None:
        self.program.routines = linking.routines_of(self.module)
        for name, routine in self.program.routines.items():
            self.names.declare(name, routine, routine.syntax.line)
            if routine.syntax.is_kernel and routine.syntax.body is not None:
                self.program.kernels[name] = routine

    def declare_static(self, variable: tree.Variable, names: Names) -> None:
        program, size = self.program, data.size_of(variable)
        entity: Entity
        if variable.extern and size:  # with nothing to link it to, ptxas makes it the module's own
            variable.extern = False
        if variable.extern and variable.space != "shared":
            raise Refused(linking.why_unresolved(variable.name), variable.line)
        if variable.type in OPAQUE_TYPES or variable.space == "tex":
            handle = _FIRST_REFERENCE + len(program.reference_types)
            program.reference_types[handle] = "texref" if variable.space == "tex" else variable.type
            entity = Reference(
                program.references.setdefault(variable.name, handle), program.reference_types[handle]
            )
        elif variable.space == "shared":
            self.shared_size += size + data.alignment_of(variable)
            entity = Memory(variable, "shared", variable)
        elif variable.space == "const":
            offset = data.aligned(program.constant_size, data.alignment_of(variable))
            program.constant_size = data.within(offset + size, card.MAX_CONSTANT, "constant memory", variable)
            entity = program.variables[variable] = Memory(variable, "const", None, offset)
        elif variable.space == "global":
            self.global_size = data.within(
                self.global_size + size, program.profile.global_memory, "global memory", variable
            )
            entity = program.variables[variable] = Memory(variable, "global", variable)
        else:
            raise Refused(f"a .{variable.space} variable must be declared in a function", variable.line)
        names.declare(variable.name, entity, variable.line)

    def initialise(self, variable: tree.Variable, names: Names) -> None:
        for initial in data.initial_values(variable):
            target = None
            if isinstance(initial.value, tree.AddressOf):
                target = names.find(initial.value.name)
                if isinstance(target, Routine):
                    if linking.is_unresolved(target):
                        raise Refused(linking.why_unresolved(target.name), variable.line)
                    self.program.addressed[target.address] = target
                elif not (isinstance(target, Memory) and target.space in ("global", "const")):
                    reason = f"{initial.value.name} is not a function, or a global or constant variable"
                    raise Refused(reason, variable.line)
            self.program.initial.setdefault(variable, []).append((initial, target))

    def define(self, routine: Routine) -> None:
        function = routine.syntax
        names = Names(self.names, routine)
        if function.is_kernel:
            self.declare_kernel_parameters(routine, names)
        else:
            routine.registers += [routine.frame, routine.return_pc, routine.caller_stack, routine.activations]
            routine.returns = [self.declare_formal(variable, names, routine) for variable in function.returns]
            routine.parameters = [
                self.declare_formal(variable, names, routine) for variable in function.parameters
            ]
        if function.body is not None:
            falling_off = tree.Instruction(
                mnemonic="ret", operands=(), guard=None, line=function.line, position=None
            )
            self.define_scope(
                tree.Scope([*function.body.statements, falling_off]), names, routine, routine.frame_size
            )

    def declare_kernel_parameters(self, routine: Routine, names: Names) -> None:
        end = 0
        for variable in routine.syntax.parameters:
            if variable.space != "param":
                raise Refused(f"the kernel parameter {variable.name} must be bytes in .param", variable.line)
            slot = FrameSlot(data.aligned(end, data.alignment_of(variable)), data.size_of(variable))
            end = data.within(slot.offset + slot.size, card.MAX_PARAMETERS, "kernel parameters", variable)
            routine.parameters.append(slot)
            names.declare(variable.name, Memory(variable, "param", None, slot.offset), variable.line)

    def declare_formal(self, variable: tree.Variable, names: Names, routine: Routine) -> Place:
        if variable.space == "param":
            return self.declare_in_frame(variable, names, routine, routine.frame_size)
        names.declare_registers(variable)
        found = names.find(variable.name)
        assert isinstance(found, Registers)
        return found.parts

    def declare_in_frame(
        self, variable: tree.Variable, names: Names, routine: Routine, used: int
    ) -> FrameSlot:
        data.initial_values(variable)
        alignment = data.alignment_of(variable)
        size = _VARIADIC_BYTES if variable.dimensions == (None,) else data.size_of(variable)
        slot = FrameSlot(data.aligned(used, alignment), size)
        end = data.within(slot.offset + slot.size, card.MAX_LOCAL, "local memory", variable)
        data.within(alignment, card.MAX_LOCAL, "local memory", variable)
        routine.frame_size = max(routine.frame_size, end)
        routine.frame_alignment = max(routine.frame_alignment, alignment)
        base = None if routine.syntax.is_kernel else routine.frame
        names.declare(variable.name, Memory(variable, "local", base, slot.offset), variable.line)
        return slot

    def define_scope(self, scope: tree.Scope, outer: Names, routine: Routine, frame_used: int) -> None:
        names = Names(outer, routine)
        labels = {}
        for statement in scope.statements:
            if isinstance(statement, tree.Label):
                labels[statement.name] = Label()
                names.declare(statement.name, labels[statement.name], statement.line)
        routine.labels += labels.values()
        for statement in scope.statements:
            if isinstance(statement, tree.Instruction):
                op, addressed = decode(statement, names, routine, self.since)
                routine.ops.append(op)
                for callee in addressed:
                    self.program.addressed[callee.address] = callee
            elif isinstance(statement, tree.Label):
                labels[statement.name].pc = len(routine.ops)
            elif isinstance(statement, tree.Scope):
                self.define_scope(statement, names, routine, frame_used)
            elif isinstance(statement, tree.Targets):
                names.declare(statement.name, statement, statement.line)
            elif statement.space == "reg":
                names.declare_registers(statement)
            elif statement.space in ("local", "param"):
                frame_used = sum(self.declare_in_frame(statement, names, routine, frame_used))
            else:
                self.declare_static(statement, names)
                self.initialise(statement, names)
