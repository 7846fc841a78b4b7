"""call: direct and through a pointer, with parameters of every kind, and recursive."""

from collections.abc import Iterator

from ptxconform.census import Row
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field
from ptxconform.probes.families.control.branches import THREADS, choices
from ptxconform.probes.tools.recipe import Recipe, function, load_flag, noise, word_columns, words
from ptxconform.probes.tools.spreading import spread


def shape(row: Row) -> Probe:
    """The callee adds 100 to its argument, or to the thread's index if it has none. Its twin adds 2000."""
    takes, returns, indirect = ("(%r1)" in row.example), ("(%r0)" in row.example), ("%d1" in row.example)
    number = takes + returns
    result, parameter = "(.reg .b32 y) " * returns, "(.reg .b32 x)" if takes else "()"
    mailbox = "mov.u32 %r2, %tid.x;\nmov.u32 %r3, mailbox;\nmad.lo.u32 %r3, %r2, 4, %r3;"

    def callee(name: str, addend: int) -> str:
        steps = f"{mailbox}\nadd.u32 %r0, {'x' if takes else '%r2'}, {addend};\nst.shared.u32 [%r3], %r0;"
        return function(
            f"{result}{name}{parameter}", f"add.u32 y, x, {addend};" if returns else steps, "ret;"
        )

    preamble = [*([] if returns else [f".shared .u32 mailbox[{THREADS}];"]), callee(f"f{number}", 100)]
    inputs, body = word_columns(a=noise("a", THREADS)), ["ld.global.u32 %r1, [in.a];" * takes]
    if indirect:
        preamble += [callee("twin", 2000)]
        inputs |= word_columns(twin=choices(row, "p", 2))
        prototype = f"{result}_ {parameter}".replace(" y)", " _)").replace(" x)", " _)")
        body += [
            f"FLIST{number}: .calltargets f{number}, twin;"
            if "FLIST" in row.example
            else f"PROTO{number}: .callprototype {prototype};",
            load_flag("%p0", "twin"),
            f"mov.u64 %d1, f{number};",
            "@%p0 mov.u64 %d1, twin;",
        ]
    body += [
        row.example,
        "" if returns else f"{mailbox}\nld.shared.u32 %r0, [%r3];",
        "st.global.u32 [out.d], %r0;",
    ]
    return Recipe(body, inputs, words("d"), "call", preamble=preamble).probe(row)


def conventions(row: Row) -> Iterator[Probe]:
    yield _parameters(row)
    yield _recursion(row)
    yield _table(row)
    if row.form == "call":
        yield spread(_recursion(row), "a")


def _parameters(row: Row) -> Probe:
    """Scalars of mixed sizes, a structure by value, and a pointer into the caller's frame."""
    callee = function(
        "(.param .align 8 .b8 result[16]) mix(.param .b32 small, .param .b64 large, "
        ".param .align 8 .b8 record[16], .param .b64 pointer)",
        """
        ld.param.s32 %d0, [small];
        ld.param.b64 %d1, [large];
        ld.param.u8 %d2, [record];
        ld.param.s16 %d3, [record+2];
        ld.param.b64 %d4, [record+8];
        ld.param.b64 %a0, [pointer];
        sub.s64 %d1, %d1, %d0;
        mad.lo.s64 %d4, %d2, %d3, %d4;
        st.u64 [%a0], %d0;
        st.param.b64 [result], %d1;
        st.param.b64 [result+8], %d4;
        ret;
        """,
    )
    instruction = f"{row.form} (result), mix, (small, large, record, pointer);"
    body = f"""
        .local .u64 slot;
        .param .b32 small;
        .param .b64 large;
        .param .align 8 .b8 record[16];
        .param .b64 pointer;
        .param .align 8 .b8 result[16];
        ld.global.b32 %r0, [in.small];
        ld.global.b64 %d0, [in.large];
        ld.global.u8 %h0, [in.byte];
        ld.global.b16 %h1, [in.half];
        ld.global.b64 %d1, [in.tail];
        mov.u64 %a0, slot;
        cvta.local.u64 %a0, %a0;
        st.param.b32 [small], %r0;
        st.param.b64 [large], %d0;
        st.param.b8 [record], %h0;
        st.param.b16 [record+2], %h1;
        st.param.b64 [record+8], %d1;
        st.param.b64 [pointer], %a0;
        {instruction}
        ld.param.b64 %d2, [result];
        ld.param.b64 %d3, [result+8];
        ld.local.u64 %d4, [slot];
        st.global.b64 [out.difference], %d2;
        st.global.b64 [out.product], %d3;
        st.global.b64 [out.slot], %d4;
    """
    types = {"small": "s32", "large": "s64", "byte": "u8", "half": "s16", "tail": "s64"}
    inputs = {Field(name, kind): noise(name, THREADS, int(kind[1:])) for name, kind in types.items()}
    outputs = [Field(name, "s64") for name in ("difference", "product", "slot")]
    return Recipe([body], inputs, outputs, "parameters", "parameters", preamble=[callee]).probe(
        row, instruction
    )


def _calling(row: Row, callee: str, first: str, second: str, result: str, prototype: str = "") -> str:
    return f"""
        {{
        .param .b32 one;
        .param .b32 two;
        .param .b32 back;
        st.param.b32 [one], {first};
        st.param.b32 [two], {second};
        {row.form} (back), {callee}, (one, two){prototype};
        ld.param.b32 {result}, [back];
        }}
    """


def _binary(name: str, *steps: str) -> str:
    """A function of %r0 and %r1 that returns %r0."""
    return function(
        f"(.param .b32 result) {name}(.param .b32 first, .param .b32 second)",
        "ld.param.b32 %r0, [first];\nld.param.b32 %r1, [second];",
        *steps,
        "st.param.b32 [result], %r0;\nret;",
    )


def _recursion(row: Row) -> Probe:
    """Every frame calls twice, and needs a register and a local variable of its own afterwards."""
    tree = _binary(
        "tree",
        """
        .local .u32 kept;
        setp.eq.u32 %p0, %r1, 0;
        @%p0 bra LEAF;
        mov.u64 %a0, kept;
        cvta.local.u64 %a0, %a0;
        st.u32 [%a0], %r0;
        sub.u32 %r2, %r1, 1;
        add.u32 %r3, %r0, %r1;
        """,
        _calling(row, "tree", "%r3", "%r2", "%r4"),
        "shr.u32 %r2, %r2, 1;",
        _calling(row, "tree", "%r4", "%r2", "%r5"),
        "ld.local.u32 %r0, [kept];\nmad.lo.u32 %r0, %r4, 3, %r0;\nxor.b32 %r0, %r0, %r5;\nLEAF:",
    )
    body = [
        "ld.global.u32 %r0, [in.a];\nld.global.u32 %r1, [in.depth];",
        _calling(row, "tree", "%r0", "%r1", "%r0"),
        "st.global.u32 [out.d], %r0;",
    ]
    inputs = word_columns(a=noise("a", THREADS), depth=choices(row, "depth", 6))
    recipe = Recipe(body, inputs, words("d"), "recursion", "recursive", preamble=[tree])
    return recipe.probe(row, f"{row.form} (back), tree, (one, two);")


def _table(row: Row) -> Probe:
    """The callee comes from an initialised table of functions, which also lists the possible targets."""
    steps = {"plus": "add.u32", "minus": "sub.u32", "times": "mul.lo.u32"}
    preamble = [_binary(name, f"{opcode} %r0, %r0, %r1;") for name, opcode in steps.items()]
    preamble += [f".global .u64 table[] = {{{', '.join(steps)}}};"]
    body = [
        """
        ld.global.u32 %r0, [in.a];
        ld.global.u32 %r1, [in.b];
        ld.global.u32 %r2, [in.index];
        mov.u64 %a0, table;
        mad.wide.u32 %a0, %r2, 8, %a0;
        ld.global.u64 %d1, [%a0];
        """,
        _calling(row, "%d1", "%r0", "%r1", "%r0", ", table"),
        "st.global.u32 [out.d], %r0;",
    ]
    inputs = word_columns(a=noise("a", THREADS), b=noise("b", THREADS), index=choices(row, "index", 3))
    recipe = Recipe(body, inputs, words("d"), "table", "table", preamble=preamble)
    return recipe.probe(row, f"{row.form} (back), %d1, (one, two), table;")
