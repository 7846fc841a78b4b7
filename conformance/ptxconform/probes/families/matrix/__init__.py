"""Probes of the warp-wide matrix instructions."""

from collections.abc import Iterator, Sequence

from ptxconform import census
from ptxconform.model.probe import Probe
from ptxconform.probes import generates
from ptxconform.probes.families.matrix import mma, moves, wmma

_GENERATORS = {
    "mma": mma.probes,
    "wmma": wmma.probes,
    "ldmatrix": moves.ldmatrix,
    "movmatrix": moves.movmatrix,
}


@generates("matrix")
def matrix(rows: Sequence[census.Row]) -> Iterator[Probe]:
    for row in rows:
        yield from _GENERATORS[row.opcode.split(".")[0]](row)
