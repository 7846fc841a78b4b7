"""Checks and binds the operands of `call (results), callee, (arguments), prototype`."""

from ptxemu.program import data
from ptxemu.program.names import Memory, Registers
from ptxemu.program.operands import Binder, Mismatch
from ptxemu.program.ops import Call, FrameSlot, Place, Routine, Source
from ptxemu.syntax import tree
from ptxemu.syntax.types import TYPES


def bind_call(binder: Binder, operands: tuple[tree.Operand, ...]) -> Call:
    rest = list(operands)
    results = _take_list(rest)
    name = rest.pop(0) if rest else None
    arguments = _take_list(rest)
    if not isinstance(name, tree.Name) or len(rest) > 1:
        raise Mismatch("expected (results), function, (arguments)")
    found = binder.entity(name.name)
    callee: Routine | Source
    if isinstance(found, Routine) and not found.syntax.is_kernel and not rest:
        callee, signature = binder.resolved(found), found.syntax
        binder.routine.callees[found] = None
    elif isinstance(found, Registers) and rest:
        callee, signature = binder.source(name, TYPES["u64"]), _prototype(binder, rest[0])
        binder.routine.calls_indirectly = True
    else:
        raise Mismatch(
            "the callee must be a .func, or a register followed by a prototype or a list of targets"
        )

    # A final array of no stated length takes any number of bytes, or none.
    formals = signature.parameters
    if formals and formals[-1].dimensions == (None,) and len(arguments) == len(formals) - 1:
        formals = formals[:-1]
    if len(arguments) != len(formals) or len(results) != len(signature.returns):
        raise Mismatch(
            f"{name.name} takes {len(formals)} arguments and gives {len(signature.returns)} results"
        )
    return Call(
        callee,
        [_argument(binder, actual, formal) for actual, formal in zip(arguments, formals, strict=True)],
        [_result(binder, actual, formal) for actual, formal in zip(results, signature.returns, strict=True)],
    )


def _take_list(operands: list[tree.Operand]) -> tuple[tree.Operand, ...]:
    first = operands[0] if operands else None
    if not isinstance(first, tree.Group) or first.mark != "(":
        return ()
    del operands[0]
    return first.items


def _prototype(binder: Binder, operand: tree.Operand) -> tree.Function:
    found = binder.entity(operand.name) if isinstance(operand, tree.Name) else None
    first = ""
    if isinstance(found, tree.Targets):
        if found.prototype:
            return found.prototype
        first = found.names[0]
    elif isinstance(found, Memory):
        entries = found.variable.initialiser
        while isinstance(entries, list) and entries:  # a table may have several dimensions, and null entries
            entries = next((entry for entry in entries if not isinstance(entry, tree.Integer)), None)
        first = entries.name if isinstance(entries, tree.AddressOf) else ""
    example = binder.names.find(first)
    if not isinstance(example, Routine):
        raise Mismatch("expected a .callprototype, a .calltargets list or a table of functions")
    return example.syntax


def _argument(binder: Binder, actual: tree.Operand, formal: tree.Variable) -> Place | Source:
    if (
        isinstance(actual, tree.Integer | tree.Float)
        and data.size_of(formal) == data.element_type(formal).size <= 8
    ):
        return binder.source(actual, data.element_type(formal))
    return _place(binder, actual, formal)


def _result(binder: Binder, actual: tree.Operand, formal: tree.Variable) -> Place:
    return () if actual == tree.Name("_") else _place(binder, actual, formal)


def _place(binder: Binder, actual: tree.Operand, formal: tree.Variable) -> Place:
    found = binder.entity(actual.name) if isinstance(actual, tree.Name) else None
    place: Place
    if isinstance(found, Registers):
        place, size = found.parts, found.type.size * found.vector
    elif isinstance(found, Memory) and (found.variable.space, found.space) == ("param", "local"):
        size = data.size_of(found.variable)
        place = FrameSlot(found.offset, size)
    else:
        raise Mismatch(f"the value for {formal.name} must be a register or a .param variable")
    if size != data.size_of(formal) and formal.dimensions != (None,):
        raise Mismatch(f"{formal.name} has {data.size_of(formal)} bytes, not {size}")
    return place
