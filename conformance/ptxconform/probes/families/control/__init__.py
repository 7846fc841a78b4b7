"""Branches, calls, returns and exits."""

from collections.abc import Iterator, Sequence

from ptxconform.census import Row
from ptxconform.model.probe import Probe
from ptxconform.probes import generates
from ptxconform.probes.families.control import branches, calls


@generates("control")
def control(rows: Sequence[Row]) -> Iterator[Probe]:
    if rows[0].opcode == "call":
        yield from map(calls.shape, rows)
        yield from calls.conventions(rows[0])
    else:
        for row in rows:
            yield from branches.probes(row)
