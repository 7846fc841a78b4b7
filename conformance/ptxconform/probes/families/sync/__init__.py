"""Barriers, mbarriers and fences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptxconform.census import Row
from ptxconform.model.probe import Observation, Probe
from ptxconform.probes import generates
from ptxconform.probes.families.sync import barriers, mbarriers
from ptxconform.probes.tools import progress


@generates("sync")
def sync(rows: Sequence[Row]) -> Iterator[Probe]:
    for row in rows:
        if row.opcode in ("fence", "membar"):
            yield from _fence(row)
        elif "mbarrier" in row.opcode:
            yield from mbarriers.probes(row)
        else:
            yield from barriers.probes(row)


def _fence(row: Row) -> Iterator[Probe]:
    """Passes a message across the fence. Leaving it out need not show, so this counts as running only."""
    fence = f"{row.example}\nmembar.cta;" if ".proxy" in row.form else row.example
    for recipe in progress.relays(fence, across_blocks=row.form.endswith((".gpu", ".gl", ".sys"))):
        yield replace(recipe, observation=Observation.RUNS).probe(row)
