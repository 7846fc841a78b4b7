"""Sets the carry flag before an instruction, and reads it afterwards."""

from dataclasses import replace

from ptxconform.model.table import Field
from ptxconform.probes.tools.elementwise import Signature

_CARRY_IN, _CARRY_OUT = Field("carry", "pred"), Field("carry_out", "u32")
_SET_BY_ADDING = "add.cc.u32 %word, %word, 0xffffffff;"
_SET_BY_SUBTRACTING = "sub.cc.u32 %word, 0, %word;"
_READ_BY_ADDING = ("addc.u32 %carry_out, 0, 0;",)
_READ_BY_SUBTRACTING = ("subc.u32 %carry_out, 0, 0;", "and.b32 %carry_out, %carry_out, 1;")


def keeping_carry(signature: Signature) -> Signature:
    """Shows that an instruction without .cc leaves the flag alone."""
    chained = in_chain(signature, signature.statement.startswith("sub"), carry_in=True)
    return replace(chained, label="keeps carry", scenario="keeps carry")


def in_chain(signature: Signature, subtracting: bool, carry_in: bool) -> Signature:
    # An instruction that takes no carry still finds the flag set, and must ignore it.
    flag = "selp.b32 %word, 1, 0, %carry;" if carry_in else "mov.b32 %word, 1;"
    return replace(
        signature,
        sources=(*signature.sources, _CARRY_IN) if carry_in else signature.sources,
        results=(*signature.results, _CARRY_OUT),
        before=(flag, _SET_BY_SUBTRACTING if subtracting else _SET_BY_ADDING),
        after=_READ_BY_SUBTRACTING if subtracting else _READ_BY_ADDING,
    )
