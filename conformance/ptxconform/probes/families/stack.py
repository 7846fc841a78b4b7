"""alloca, stacksave and stackrestore. Addresses are only compared, and frames stay far below 1 KiB."""

from collections.abc import Iterator, Sequence

from ptxconform.census import Row
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field
from ptxconform.probes import generates
from ptxconform.probes.tools.recipe import (
    WARP,
    Recipe,
    function,
    noise,
    operands,
    store_flag,
    word_columns,
    words,
)
from ptxconform.probes.tools.spreading import spread

_WORDS = 5


@generates("stack")
def stack(rows: Sequence[Row]) -> Iterator[Probe]:
    probes = [_allocate(row) if row.opcode == "alloca" else _restore(row) for row in rows]
    yield from probes
    if rows[0].form.endswith("64"):
        yield spread(probes[0], "a")


def _names(row: Row) -> tuple[str, str]:
    """The type, and the registers of that width."""
    return ("u32", "%r") if row.form.endswith("32") else ("u64", "%d")


def _allocate(row: Row) -> Probe:
    """The ends of two allocations and a local variable outlive a callee that allocates too."""
    kind, x = _names(row)
    _, size, *alignment = operands(row.example)
    sizes = [int(size)] * WARP if size.isdigit() else [8 + 4 * (lane % 13) for lane in range(WARP)]
    places = [f"[{x}2]", f"[{x}3+-4]", f"[{x}0]", f"[{x}4+-4]", "[fixed]"]
    callee = function(
        "scribble(.param .u64 place)",
        "alloca.u64 %d0, 32;",
        *(f"st.local.u64 [%d0+{at}], -1;" for at in range(0, 32, 8)),
        "ld.param.u64 %a0, [place];\nld.local.u32 %r0, [%d0+12];\nst.global.u32 [%a0], %r0;\nret;",
    )
    body = [
        ".local .u32 fixed;\n.param .u64 place;",
        f"ld.global.u32 {x}1, [in.size];",
        row.example,
        f"mov.{kind} {x}2, {x}0;\nadd.{kind} {x}3, {x}0, {x}1;",
        row.example,
        f"add.{kind} {x}4, {x}0, {x}1;",
        *(
            f"ld.global.u32 %r6, [in.a+{4 * at}];\nst.local.u32 {place}, %r6;"
            for at, place in enumerate(places)
        ),
        "st.param.u64 [place], %out;\ncall scribble, (place);",
        *(
            f"ld.local.u32 %r6, {place};\nst.global.u32 [out.d+{4 * at}], %r6;"
            for at, place in enumerate(places)
        ),
        f"or.b{kind[1:]} {x}5, {x}0, {x}2;",
        f"and.b{kind[1:]} {x}5, {x}5, {int(alignment[0]) - 1 if alignment else 7};",
        f"st.global.u32 [out.misalignment], {x}5;",
    ]
    inputs = {Field("a", "b32", _WORDS): noise("a", _WORDS * WARP), **word_columns(size=sizes)}
    outputs = [Field("d", "b32", _WORDS), *words("misalignment")]
    return Recipe(body, inputs, outputs, "allocate", preamble=[callee]).probe(row)


def _restore(row: Row) -> Probe:
    """What was allocated before the save outlives the restore and a later allocation."""
    kind, x = _names(row)
    body = f"""
        ld.global.u32 %r6, [in.a];
        ld.global.u32 {x}1, [in.size];
        alloca.{kind} {x}2, {x}1;
        st.local.u32 [{x}2], %r6;
        stacksave.{kind} {x}0;
        alloca.{kind} {x}3, {x}1;
        st.local.u32 [{x}3], 0;
        stacksave.{kind} {x}4;
        stackrestore.{kind} {x}0;
        stacksave.{kind} {x}5;
        alloca.{kind} {x}3, {x}1;
        st.local.u32 [{x}3], 0;
        ld.local.u32 %r6, [{x}2];
        st.global.u32 [out.d], %r6;
        sub.{kind} {x}4, {x}0, {x}4;
        setp.ge.s{kind[1:]} %p0, {x}4, {x}1;
        {store_flag("grew_down", "%p0")}
        setp.eq.{kind} %p0, {x}5, {x}0;
        {store_flag("restored", "%p0")}
    """
    inputs = word_columns(a=noise("a", WARP), size=(4 + 4 * (lane % 13) for lane in range(WARP)))
    return Recipe([body], inputs, words("d", "grew_down", "restored"), "restore").probe(row)
