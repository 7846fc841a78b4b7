"""Checks and binds the operands of `call (results), callee, (arguments), prototype`."""

from ptxemu.program import addresses, data
from ptxemu.program.binder import Binder, Mismatch, alike
from ptxemu.program.names import Memory, Registers
from ptxemu.program.operands import source
from ptxemu.program.ops import Call, FrameSlot, Place, Routine, Source
from ptxemu.syntax import tree


def bind_call(binder: Binder, operands: tuple[tree.Operand, ...]) -> Call:
    rest = list(operands)
    results = _take_list(rest)
    name = rest.pop(0) if rest else None
    arguments = _take_list(rest)
    if not isinstance(name, tree.Name) or len(rest) > 1:
        raise Mismatch("expected (results), function, (arguments)")
    found = binder.named(name)
    callee: Routine | Source
    if isinstance(found, Routine) and not found.syntax.is_kernel and not rest:
        callee, signature = binder.resolved(found), found.syntax
        binder.routine.callees[found] = None
    elif isinstance(found, Registers) and found.type.kind in "bus" and found.type.width in (32, 64) and rest:
        callee, signature = Source(binder.register(name, found, found.type), 64), _prototype(binder, rest[0])
        binder.needs(addresses.OF_A_FUNCTION)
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
    found = binder.named(operand)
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
        return source(binder, actual, data.element_type(formal))
    return _place(binder, actual, formal)


def _result(binder: Binder, actual: tree.Operand, formal: tree.Variable) -> Place:
    return () if actual == tree.Name("_") else _place(binder, actual, formal)


def _place(binder: Binder, actual: tree.Operand, formal: tree.Variable) -> Place:
    found = binder.named(actual)
    place: Place
    if isinstance(found, Registers) and not formal.dimensions:
        place, size, type = found.parts, found.type.size * found.vector, found.type
    elif isinstance(found, Memory) and found.variable.space == "param" and not found.role:
        size, type = data.size_of(found.variable), data.element_type(found.variable)
        place = FrameSlot(found.offset, size)
    else:
        kinds = "a .param array" if formal.dimensions else "a register or a .param variable"
        raise Mismatch(f"the value for {formal.name} must be {kinds}, and not a .param of the caller's own")
    if size != data.size_of(formal) and formal.dimensions != (None,):
        raise Mismatch(f"{formal.name} has {data.size_of(formal)} bytes, not {size}")
    if isinstance(found, Memory):
        _check_layout(found.variable, formal)
    if not alike(type, data.element_type(formal)):
        raise Mismatch(f"{formal.name} is {data.element_type(formal)}, not {type}")
    return place


def _check_layout(actual: tree.Variable, formal: tree.Variable) -> None:
    if bool(actual.dimensions) != bool(formal.dimensions):
        raise Mismatch(f"only one of {actual.name} and {formal.name} is an array")
    if (alignment := data.alignment_of(actual)) != data.alignment_of(formal):
        raise Mismatch(f"{formal.name} is aligned to {data.alignment_of(formal)} bytes, not {alignment}")
