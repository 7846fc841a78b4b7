"""Loads, stores, asynchronous copies and cache hints."""

from collections.abc import Iterator, Sequence

from ptxconform.census import Row
from ptxconform.model.probe import Probe
from ptxconform.probes import generates
from ptxconform.probes.families.memory import copies, hints, transfers, variables
from ptxconform.probes.tools import progress


@generates("memory")
def memory(rows: Sequence[Row]) -> Iterator[Probe]:
    first = rows[0]
    if first.opcode in ("ld", "ld.global.nc", "ldu"):
        yield from map(transfers.load, rows)
        yield from transfers.further_loads(rows)
        yield from variables.probes(first)
        yield from progress.ordered_access(first)
    elif first.opcode == "st":
        yield from map(transfers.store, rows)
        yield from (transfers.store(row, "by-register") for row in transfers.by_register(rows))
        yield from progress.ordered_access(first)
    elif first.opcode == "cp.async":
        yield from map(copies.copy, rows)
    elif first.opcode.startswith("cp.async"):
        yield from map(copies.groups, rows)
    else:
        yield from map(hints.probe, rows)
