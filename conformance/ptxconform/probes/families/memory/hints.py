"""Prefetches, priorities and cache policies. Their probes can only show that the data stays as it was."""

from ptxconform.census import Row
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import Field
from ptxconform.probes.tools.recipe import Recipe, noise, word_columns, words

_ROWS = 4
_LINE = 128
_LINE_WORDS = _LINE // 4
_PERSISTING = 0x14F0_0000_0000_0000
"""The access property that CUDA makes for data that should stay in L2."""


def probe(row: Row) -> Probe:
    if row.opcode == "discard":
        return _discard(row)
    before, read = ["mov.u64 %a0, %in;"], "ld.global.u32 %r0, [%a0];"
    inputs = word_columns(a=noise("a", _ROWS))
    if row.opcode == "applypriority":
        inputs[Field("rest_of_line", "b32", _LINE_WORDS - 1)] = [0] * (_ROWS * (_LINE_WORDS - 1))
    elif row.opcode == "createpolicy":
        read = "ld.global.L2::cache_hint.u32 %r0, [%a0], %d0;"
        for register, field, value in (
            ("%r1", Field("primary_size", "u32"), 4),
            ("%r2", Field("total_size", "u32"), 8),
            ("%f1", Field("fraction", "f32"), 0x3E80_0000),
            ("%d1", Field("property", "b64"), _PERSISTING),
        ):
            if register in row.example:
                inputs[field] = [value] * _ROWS
                before += [f"ld.global.{field.type} {register}, [in.{field.name}];"]
    elif "lvar" in row.example:
        before = [".local .align 4 .b8 lvar[4];", "ld.global.u32 %r1, [in.a];", "st.local.u32 [lvar], %r1;"]
        read = "ld.local.u32 %r0, [lvar];"
    body = [*before, row.example, read, "st.global.u32 [out.d], %r0;"]
    # Blocks of one thread keep the address uniform, as prefetchu wants it.
    return Recipe(body, inputs, words("d"), "unchanged", block=1, observation=Observation.RUNS).probe(row)


def _discard(row: Row) -> Probe:
    """A discarded line holds anything until it is written again. The next line is spared."""
    body = f"""
        mov.u64 %a0, %in;
        {row.example}
        ld.global.u32 %r0, [in.line];
        st.global.u32 [out.discarded], %r0;
        ld.global.u32 %r1, [in.next_line];
        st.global.u32 [out.spared], %r1;
        st.volatile.global.u32 [in.line], %r1;
        ld.volatile.global.u32 %r2, [in.line];
        st.global.u32 [out.rewritten], %r2;
    """
    inputs = {
        Field(name, "b32", _LINE_WORDS): noise(name, _ROWS * _LINE_WORDS) for name in ("line", "next_line")
    }
    outputs = words("discarded", "spared", "rewritten")
    recipe = Recipe([body], inputs, outputs, "discard", observation=Observation.RUNS, input_is_scratch=True)
    return recipe.probe(row)
