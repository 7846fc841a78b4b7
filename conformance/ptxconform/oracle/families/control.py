"""Control flow: each kernel again, as the Python that one thread runs."""

from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.scenarios import (
    WORD,
    Columns,
    Solver,
    as_signed,
    column,
    optional_column,
    rows_of,
)


def _taken(probe: Probe) -> list[bool]:
    """Whether each thread's guard lets the statement run."""
    guarded, negated = probe.instruction.startswith("@"), probe.instruction.startswith("@!")
    return [not guarded or bool(p) != negated for p in column(probe, "p")]


def _skip(probe: Probe) -> Columns:
    """1 if the thread ended, 2 if it jumped, 3 if it went straight on."""
    return {"trail": [(2 if probe.opcode == "bra" else 1) if taken else 3 for taken in _taken(probe)]}


def _leave(probe: Probe) -> Columns:
    return {
        "callee_went_on": [int(not taken) for taken in _taken(probe)],
        "caller_went_on": [int(not taken or probe.opcode == "ret") for taken in _taken(probe)],
    }


def _switch(probe: Probe) -> Columns:
    trails = (300, 20, 1 + 20, 300, 4000)
    threads = zip(column(probe, "index"), _taken(probe), strict=True)
    return {"trail": [trails[index] if taken else 0 for index, taken in threads]}


def _loops(probe: Probe) -> Columns:
    def run(value: int, rounds: int, budget: int) -> int:
        for length in range(rounds, 0, -1):
            for step in range(length, 0, -1):
                value = (3 * value + step) & WORD
                if budget == 0:
                    return value
                budget -= 1
            value ^= budget
        return value

    return {"d": [run(*row) for row in rows_of(probe, "a", "rounds", "budget")]}


def _call(probe: Probe) -> Columns:
    arguments = column(probe, "a") if "(%r1)" in probe.instruction else range(probe.inputs.rows)
    threads = zip(arguments, optional_column(probe, "twin", 0), strict=True)
    return {"d": [(argument + (2000 if twin else 100)) & WORD for argument, twin in threads]}


def _parameters(probe: Probe) -> Columns:
    scalars, records = rows_of(probe, "small", "large"), rows_of(probe, "byte", "half", "tail")
    return {
        "difference": [(large - as_signed(small, 32)) % 2**64 for small, large in scalars],
        "product": [(byte * as_signed(half, 16) + tail) % 2**64 for byte, half, tail in records],
        "slot": [as_signed(small, 32) % 2**64 for small, _ in scalars],
    }


def _recursion(probe: Probe) -> Columns:
    def tree(value: int, depth: int) -> int:
        if depth == 0:
            return value
        left = tree((value + depth) & WORD, depth - 1)
        return (3 * left + value) & WORD ^ tree(left, (depth - 1) // 2)

    return {"d": [tree(*row) for row in rows_of(probe, "a", "depth")]}


def _table(probe: Probe) -> Columns:
    return {"d": [(a + b, a - b, a * b)[index] & WORD for a, b, index in rows_of(probe, "a", "b", "index")]}


_SCENARIOS: dict[str, Solver] = {
    "skip": _skip,
    "leave": _leave,
    "switch": _switch,
    "loops": _loops,
    "call": _call,
    "parameters": _parameters,
    "recursion": _recursion,
    "table": _table,
}


@answers("control")
def control(probe: Probe) -> Columns:
    return _SCENARIOS[probe.scenario](probe)
