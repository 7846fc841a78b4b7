"""atom and red. Ordering, scope and cache hints change no value; the state space can."""

from functools import cache
from math import prod

from ptxconform.model.answers import Answer, any_nan, by_compiler
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.floats import F32, F64, FORMATS, Format
from ptxconform.oracle.tools.results import SEVERAL_NANS
from ptxconform.oracle.tools.scenarios import WORD, Columns, as_signed, column, optional_column, rows_of

_OPERATIONS = {"add", "inc", "dec", "min", "max", "and", "or", "xor", "exch", "cas"}
_INVALID_F64 = 0xFFF8_0000_0000_0000
"""What an f64 adder makes of infinity minus infinity."""


@cache
def update(operation: str, kind: str, space: str, old: int, b: int, c: int = 0) -> Answer:
    """What memory holds afterwards."""
    if kind in FORMATS:
        return _add_floats(FORMATS[kind], space, old, b)
    width = int(kind[1:])
    match operation:
        case "add":
            return (old + b) % (1 << width)
        case "inc":
            return 0 if old >= b else old + 1
        case "dec":
            return b if old == 0 or old > b else old - 1
        case "min" | "max":
            low, high = sorted((old, b), key=lambda bits: as_signed(bits, width) if kind[0] == "s" else bits)
            return low if operation == "min" else high
        case "cas":
            return c if old == b else old
        case _:
            return {"and": old & b, "or": old | b, "xor": old ^ b, "exch": b}[operation]


def _add_floats(form: Format, space: str, old: int, b: int) -> Answer:
    flushes = form is F32 and space == "global"
    if flushes:
        old, b = form.flush(old), form.flush(b)
    if form.is_nan(old) or form.is_nan(b) or (form.is_infinite(old) and b == old ^ form.sign):
        if form is not F64:
            return any_nan(form.canonical_nan)
        return _global_f64_nan(old, b) if space == "global" else _shared_f64_nan(old, b)
    if form.is_infinite(old) or form.is_infinite(b):
        return old if form.is_infinite(old) else b
    exact = form.value(old) + form.value(b)
    if exact == 0:
        return old & b & form.sign
    return form.flush(form.round(exact)) if flushes else form.round(exact)


def _global_f64_nan(old: int, b: int) -> Answer:
    """The L2 cache adds these, by a rule of its own: the operand's NaN comes first, and none is quieted."""
    return any_nan(next(filter(F64.is_nan, (b, old)), _INVALID_F64))


def _shared_f64_nan(old: int, b: int) -> Answer:
    """ptxas makes this a compare-and-swap loop around an ordinary addition."""
    nans = [bits | F64.quiet for bits in (old, b) if F64.is_nan(bits)]
    if len(nans) < 2:
        return any_nan(nans[0] if nans else _INVALID_F64)
    return by_compiler(SEVERAL_NANS, {"memory": nans[0], "operand": nans[1]}, any_nan=True)


def _owners(probe: Probe) -> list[int]:
    """The row of each thread's cell. The input counts from the start of the block."""
    return [row - row % prod(probe.block) + owner for row, owner in enumerate(column(probe, "owner"))]


def _updates(probe: Probe) -> Columns:
    """Applies the threads one after another. A contended probe gives the same in every order."""
    modifiers = probe.form.replace("::cta", "").split(".")
    (operation,) = _OPERATIONS.intersection(modifiers)
    if probe.scenario == "contended sum":
        operation = "add"
    kind = modifiers[-1].removesuffix("x2")
    cells, returned = probe.inputs["memory"].tolist(), []
    threads = zip(
        range(len(cells)) if probe.scenario == "alone" else _owners(probe),
        optional_column(probe, "offset", 0),
        optional_column(probe, "window", int("shared" in modifiers)),
        probe.inputs["b"].tolist(),
        optional_column(probe, "c", 0),
        strict=True,
    )
    for owner, offset, window, values, c in threads:
        space = ("global", "shared")[window]
        for index, b in enumerate(values, 8 * offset // int(kind[1:])):
            returned.append(cells[owner][index])
            cells[owner][index] = update(operation, kind, space, returned[-1], b, c)
    return {"memory": [value for cell in cells for value in cell], "d": returned}


@answers("atomic")
def atomic(probe: Probe) -> Columns:
    if probe.scenario == "tickets":
        return {"ticket": range(probe.inputs.rows)}
    if probe.scenario == "lock":
        threads = rows_of(probe, "a", "owner")
        return {"sum": [sum(a for a, other in threads if other == owner) & WORD for _, owner in threads]}
    return _updates(probe)
