"""Probes of arithmetic through the carry flag, which other instructions must set before and read after."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptxconform import census
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field
from ptxconform.probes import generates, integer_trials, scalar
from ptxconform.probes.elementwise import Signature, describes

_CARRY_IN, _CARRY_OUT = Field("carry", "pred"), Field("carry_out", "u32")
_SET_BY_ADDING = "add.cc.u32 %word, %word, 0xffffffff;"
_SET_BY_SUBTRACTING = "sub.cc.u32 %word, 0, %word;"
_READ_BY_ADDING = ("addc.u32 %carry_out, 0, 0;",)
_READ_BY_SUBTRACTING = ("subc.u32 %carry_out, 0, 0;", "and.b32 %carry_out, %carry_out, 1;")


@describes("extended")
def describe(row: census.Row, mixed: bool = False) -> Signature:
    kind = scalar.types(row)[0]
    plain = scalar.describe(row, kind, [kind] * 3)
    subtracting = row.opcode.startswith("sub") != mixed
    chained = _in_chain(plain, subtracting, carry_in=row.opcode.endswith("c"))
    return replace(chained, label="mixed chain", scenario="mixed chain") if mixed else chained


def keeping_carry(signature: Signature) -> Signature:
    """Shows that an instruction without .cc leaves the flag alone."""
    chained = _in_chain(signature, signature.statement.startswith("sub"), carry_in=True)
    return replace(chained, label="keeps carry", scenario="keeps carry")


def _in_chain(signature: Signature, subtracting: bool, carry_in: bool) -> Signature:
    # An instruction that takes no carry still finds the flag set, and must ignore it.
    flag = "selp.b32 %word, 1, 0, %carry;" if carry_in else "mov.b32 %word, 1;"
    return replace(
        signature,
        sources=(*signature.sources, _CARRY_IN) if carry_in else signature.sources,
        results=(*signature.results, _CARRY_OUT),
        before=(flag, _SET_BY_SUBTRACTING if subtracting else _SET_BY_ADDING),
        after=_READ_BY_SUBTRACTING if subtracting else _READ_BY_ADDING,
    )


@generates("extended")
def generate(rows: Sequence[census.Row]) -> Iterator[Probe]:
    for row in rows:
        width = scalar.register_widths(row.example)[0]
        multiplies = row.opcode.startswith("mad")
        trials = integer_trials.triples(width, width) if multiplies else integer_trials.pairs(width)
        yield scalar.probe(row, describe(row), trials)
        yield scalar.probe(row, describe(row, mixed=True), trials[::8])
