"""Probes of arithmetic through the carry flag, which other instructions must set before and read after."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptxconform import census
from ptxconform.model.probe import Probe
from ptxconform.probes import generates
from ptxconform.probes.tools import carry, integer_trials, scalar
from ptxconform.probes.tools.elementwise import Signature, describes
from ptxconform.probes.tools.spreading import spread


@describes("extended")
def describe(row: census.Row, mixed: bool = False) -> Signature:
    kind = scalar.types(row)[0]
    plain = scalar.describe(row, kind, [kind] * 3)
    subtracting = row.opcode.startswith("sub") != mixed
    chained = carry.in_chain(plain, subtracting, carry_in=row.opcode.endswith("c"))
    return replace(chained, label="mixed chain", scenario="mixed chain") if mixed else chained


@generates("extended")
def generate(rows: Sequence[census.Row]) -> Iterator[Probe]:
    for row in rows:
        width = scalar.register_widths(row.example)[0]
        multiplies = row.opcode.startswith("mad")
        trials = integer_trials.triples(width, width) if multiplies else integer_trials.pairs(width)
        yield scalar.probe(row, describe(row), trials)
        yield scalar.probe(row, describe(row, mixed=True), trials[::8])
        if re.fullmatch(r"\w+(\.lo)?\.cc\.s32", row.form):  # Each thread has a flag of its own.
            yield spread(scalar.probe(row, describe(row), trials), "a", "b")
