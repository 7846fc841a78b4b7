"""Probes with a literal in the place of one register, for the plainest form of each opcode and type.

The literal's value stays in the input table, so the oracle answers as it does for the register.
"""

from collections.abc import Iterator, Sequence

from ptxconform.model.probe import Probe
from ptxconform.probes.literals import positions, scalars, scenarios
from ptxconform.probes.tools import elementwise


def probes(form: str, ordinary: Sequence[Probe]) -> Iterator[Probe]:
    """`ordinary` are the form's other probes, whose kernels these borrow."""
    for row, position in positions.given_to(form):
        if signature := elementwise.signature(row):
            yield from scalars.probes(row, signature, position)
        else:
            yield from scenarios.probes(ordinary, position)
