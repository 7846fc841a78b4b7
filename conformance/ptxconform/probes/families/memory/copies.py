"""cp.async: sizes, zero fill, and the groups that a wait covers."""

from ptxconform.census import Row
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import Field
from ptxconform.probes.tools.cells import Cell
from ptxconform.probes.tools.recipe import (
    WARP,
    Recipe,
    cache_policy,
    load_flag,
    noise,
    operands,
    word_columns,
)

_MEMORY = Field("memory", "b32", 4)


def copy(row: Row) -> Probe:
    cell = Cell(("shared",), _MEMORY.size, WARP, written=True)
    size = int(operands(row.example)[2])
    inputs = {_MEMORY: noise("cells", 4 * WARP), Field("source", "b32", 4): noise("source", 4 * WARP)}
    extra, read_extra = {}, ""
    if "%r1" in row.example:
        extra = word_columns(source_size=(thread % (size + 1) for thread in range(WARP)))
        read_extra = "ld.global.u32 %r1, [in.source_size];"
    elif "%p1" in row.example:
        extra, read_extra = word_columns(ignore=noise("ignore", WARP, 1)), load_flag("%p1", "ignore")
    body = [
        *cell.fill(),
        "mov.u32 %a1, %r8;",
        f"add.s64 %a0, %in, {_MEMORY.size};",
        read_extra,
        cache_policy(row.example),
        row.example,
        "cp.async.wait_all;",
        *cell.read_back(),
    ]
    return Recipe(body, {**inputs, **extra}, [_MEMORY], "copy").probe(row)


def groups(row: Row) -> Probe:
    """Copies one word at a time, and reads each as soon as the manual says that it has arrived."""
    copies = [f"cp.async.ca.shared.global [%a1+{4 * word}], [in.a+{4 * word}], 4;" for word in range(4)]
    reads = [
        f"ld.shared.u32 %r0, [%a1+{4 * word}];\nst.global.u32 [out.d+{4 * word}], %r0;" for word in range(4)
    ]
    commit = "cp.async.commit_group;"
    if row.opcode == "cp.async.wait_all":  # covers the copies that no group holds, too
        steps = [copies[0], commit, *copies[1:], row.example, *reads]
    else:
        # An empty group counts as one of those that may stay pending.
        pending = int(operands(row.example)[0]) if row.opcode == "cp.async.wait_group" else 2
        later = [copies[3], *[commit] * pending]
        wait = f"cp.async.wait_group {pending};"
        steps = [*copies[:2], commit, copies[2], commit, *later, wait, *reads[:3]]
        steps += ["cp.async.wait_all;", reads[3]]
    body = [
        f".shared .align 16 .b8 svar[{16 * WARP}];",
        "mov.u32 %a1, svar;",
        "mad.lo.u32 %a1, %thread, 16, %a1;",
        "st.shared.v4.u32 [%a1], {%thread, %thread, %thread, %thread};",
        *steps,
    ]
    inputs = {Field("a", "b32", 4): noise("source", 4 * WARP)}
    # A copy may complete at once, and then neither a group nor a wait shows.
    return Recipe(body, inputs, [Field("d", "b32", 4)], "unchanged", observation=Observation.RUNS).probe(row)
