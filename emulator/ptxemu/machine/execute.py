"""Applies one op to some threads: reads its sources, calls its meaning and writes its results."""

from ptxemu import interface
from ptxemu.isa.notation import Kind
from ptxemu.machine.operands import operands_of, read, write_results
from ptxemu.machine.stack import Stack
from ptxemu.machine.threads import Threads
from ptxemu.numeric.arrays import Array, ArrayLanes
from ptxemu.program.ops import Op


def run_pure(threads: Threads, op: Op) -> None:
    lanes = {
        name: [ArrayLanes(read(threads, item)) for item in source]
        if isinstance(source, list)
        else ArrayLanes(read(threads, source))
        for name, source in op.sources.items()
    }
    write_results(threads, op, op.definition.meaning_on(threads.launch.profile)(op.form, **lanes))


def run_effect(threads: Threads, op: Op) -> Array | int | None:
    """Returns where the threads go next, or None for the next instruction."""
    # These two annotations make mypy hold the machine to the interface.
    seen: interface.Threads = threads
    stack: dict[str, interface.Stack] = {"stack": Stack(threads)} if op.definition.uses_stack else {}
    results = op.definition.meaning(seen, op.form, **operands_of(threads, op), **op.links, **stack)
    if op.definition.kind is Kind.CONTROL:
        return results
    write_results(threads, op, results)
    return None
