"""What needs a view of several functions: their declarations, their order and their shared memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ptxemu import card
from ptxemu.errors import Refused
from ptxemu.program import data
from ptxemu.program.ops import Routine
from ptxemu.syntax import tree

SUPPLIED = {"vprintf": 2, "__assertfail": 5, "malloc": 1, "free": 1}
"""The functions that the driver links to a module that declares them, and how many arguments each takes."""
RESERVED = tree.Variable("the driver's reserve", "shared", "b8", line=0, dimensions=(card.RESERVED_SHARED,))
"""Only a kernel that asks where it lies is given it. It comes first, so that an overrun never lands in it."""
_ADDRESS_STEP = 16


class SharedLayout(NamedTuple):
    addresses: dict[tree.Variable, int]
    static_size: int
    dynamic_start: int


def routines_of(module: tree.Module) -> dict[str, Routine]:
    """One for each function, however often it is declared, under its name and its aliases."""
    routines: dict[str, Routine] = {}
    for function in module.functions:
        known = routines.get(function.name)
        if known is None:
            routines[function.name] = Routine(function, _ADDRESS_STEP * (len(routines) + 1))
        elif _outline(known.syntax) != _outline(function):
            raise Refused(
                f"{function.name} differs from its declaration on line {known.syntax.line}", function.line
            )
        elif function.body is not None:
            if known.syntax.body is not None:
                raise Refused(f"{function.name} is defined twice", function.line)
            known.syntax = function
    for alias, name, line in module.aliases:
        if name not in routines:
            raise Refused(f"the alias {alias} names {name}, which is not a function", line)
        routines[alias] = routines[name]
    return routines


def is_unresolved(routine: Routine) -> bool:
    return routine.syntax.body is None and routine.name not in SUPPLIED


def why_unresolved(name: str) -> str:
    return f"unresolved extern: {name} is declared, but not defined in this module"


def callees_first(roots: Iterable[Routine], addressed: Iterable[Routine]) -> list[Routine]:
    """All that the roots may call, and then themselves.

    The lowest program counter runs first, so in this order threads in a call catch up with those that skipped it.
    """
    seen: set[Routine] = set()
    ordered: list[Routine] = []
    indirect = (routine for routine in addressed if not routine.syntax.is_kernel)
    stack: list[tuple[Routine | None, Iterator[Routine]]] = [(None, iter(roots))]
    while stack:
        caller, callees = stack[-1]
        routine = next((callee for callee in callees if callee not in seen), None)
        if routine is not None:
            seen.add(routine)
            stack.append((routine, chain(routine.callees, indirect if routine.calls_indirectly else ())))
        else:
            stack.pop()
            ordered += [caller] if caller else []
    return ordered


def lay_out_shared(routines: list[Routine]) -> SharedLayout:
    """Static variables come first. Every array of no stated size starts where dynamic shared memory does."""
    used = {variable: None for each in routines for variable in each.variables if variable.space == "shared"}
    addresses, end, reserved = {}, 0, card.RESERVED_SHARED * (RESERVED in used)
    for variable in sorted(used, key=lambda variable: variable.line):
        if not variable.extern:
            addresses[variable] = data.aligned(end, data.alignment_of(variable))
            end = addresses[variable] + data.size_of(variable)
            data.within(end - reserved, card.MAX_STATIC_SHARED, "shared memory", variable)
    dynamic = [variable for variable in used if variable.extern]
    start = data.aligned(end, max([16, *map(data.alignment_of, dynamic)])) if dynamic else end
    return SharedLayout(addresses | dict.fromkeys(dynamic, start), end - reserved, start)


def _outline(function: tree.Function) -> tuple[bool, list[int], list[int]]:
    returns, parameters = (list(map(data.size_of, each)) for each in (function.returns, function.parameters))
    return function.is_kernel, returns, parameters
