"""bra, brx.idx, ret and exit. The output tells which statements a thread ran."""

from collections.abc import Iterator

from ptxconform.census import Row
from ptxconform.model.probe import Probe
from ptxconform.probes.tools.recipe import WARP, Recipe, function, load_flag, noise, word_columns, words
from ptxconform.probes.tools.spreading import spread

THREADS = 4 * WARP


def choices(row: Row, key: str, limit: int) -> list[int]:
    """A number below the limit for each thread. A .uni form gets one for each warp, as it promises."""
    if row.form.endswith(".uni"):
        return [(limit - 1 - thread // WARP) % limit for thread in range(THREADS)]
    return [value % limit for value in noise(key, THREADS)]


def probes(row: Row) -> Iterator[Probe]:
    *others, last = _along_x(row)
    yield from (*others, last)
    if row.example.startswith("@%") and not row.form.endswith(".uni"):
        yield spread(last)


def _along_x(row: Row) -> Iterator[Probe]:
    if row.opcode == "brx.idx":
        yield _switch(row)
        return
    yield _skip(row)
    if row.opcode != "bra":
        yield _leave_function(row)
    elif row.example.startswith("@%"):
        yield _loops(row)


def _guard(row: Row) -> str:
    return load_flag("%p0", "p") if "%p0" in row.example else ""


def _skip(row: Row) -> Probe:
    body = f"""
        {_guard(row)}
        st.global.u32 [out.trail], 1;
        mov.u32 %r0, 2;
        {row.example}
        mov.u32 %r0, 3;
        {"L0:" if row.opcode == "bra" else ""}
        st.global.u32 [out.trail], %r0;
    """
    return Recipe([body], word_columns(p=choices(row, "p", 2)), words("trail"), "skip").probe(row)


def _leave_function(row: Row) -> Probe:
    """After ret the caller goes on; after exit it does not."""
    callee = function(
        "leave(.param .u64 place, .param .u32 flag)",
        "ld.param.u64 %a0, [place];",
        "ld.param.u32 %r0, [flag];",
        "setp.ne.u32 %p0, %r0, 0;",
        row.example,
        "st.global.u32 [%a0], 1;",
        "ret;",
    )
    body = """
        st.global.u32 [out.callee_went_on], 0;
        st.global.u32 [out.caller_went_on], 0;
        ld.global.u32 %r0, [in.p];
        .param .u64 place;
        .param .u32 flag;
        st.param.u64 [place], %out;
        st.param.u32 [flag], %r0;
        call leave, (place, flag);
        st.global.u32 [out.caller_went_on], 1;
    """
    inputs, outputs = word_columns(p=choices(row, "p", 2)), words("callee_went_on", "caller_went_on")
    return Recipe([body], inputs, outputs, "leave", "in-function", preamble=[callee]).probe(row)


def _switch(row: Row) -> Probe:
    """The list is out of order and names one label twice, and one case falls into the next."""
    body = f"""
        TLIST: .branchtargets CASE300, CASE20, CASE1, CASE300, CASE4000;
        {_guard(row)}
        ld.global.u32 %r0, [in.index];
        mov.u32 %r1, 0;
        {row.example}
        bra DONE;
        CASE1:
        add.u32 %r1, %r1, 1;
        CASE20:
        add.u32 %r1, %r1, 20;
        bra DONE;
        CASE300:
        add.u32 %r1, %r1, 300;
        bra DONE;
        CASE4000:
        add.u32 %r1, %r1, 4000;
        DONE:
        st.global.u32 [out.trail], %r1;
    """
    inputs = word_columns(p=choices(row, "p", 2), index=choices(row, "index", 5))
    return Recipe([body], inputs, words("trail"), "switch").probe(row)


def _loops(row: Row) -> Probe:
    """Two nested loops whose lengths differ from thread to thread, with a break out of both."""
    body = f"""
        ld.global.u32 %r0, [in.a];
        ld.global.u32 %r1, [in.rounds];
        ld.global.u32 %r2, [in.budget];
        OUTER:
        setp.eq.u32 %p1, %r1, 0;
        @%p1 {row.form} DONE;
        mov.u32 %r3, %r1;
        L0:
        mad.lo.u32 %r0, %r0, 3, %r3;
        setp.eq.u32 %p1, %r2, 0;
        @%p1 {row.form} DONE;
        sub.u32 %r2, %r2, 1;
        sub.u32 %r3, %r3, 1;
        setp.ne.u32 %p0, %r3, 0;
        {row.example}
        xor.b32 %r0, %r0, %r2;
        sub.u32 %r1, %r1, 1;
        {row.form} OUTER;
        DONE:
        st.global.u32 [out.d], %r0;
    """
    inputs = word_columns(
        a=noise("a", THREADS), rounds=choices(row, "rounds", 6), budget=choices(row, "budget", 12)
    )
    return Recipe([body], inputs, words("d"), "loops", "loops").probe(row)
