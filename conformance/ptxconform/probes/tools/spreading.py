"""Makes a second probe from one that runs along x: in several warps and blocks, on all three axes.

The kernel numbers its threads and blocks as a card does, x first, so each row means what it meant before.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ptxconform.model.probe import Dimensions, Probe
from ptxconform.model.table import Table
from ptxconform.probes.tools.kernel import seeded
from ptxconform.probes.tools.recipe import WARP

BLOCKS, THREADS = 8, 3 * WARP
_LABEL = "xyz"


def spread(probe: Probe, *data: str, threads: int = THREADS) -> Probe:
    """Repeats the rows, and draws the fields named in `data` afresh, so that no two threads share them.

    If threads work together, `threads` must be the probe's own number. If not, each must have an equal part
    of every shared array, since those grow with the block.
    """
    inputs = _repeated(probe.inputs, BLOCKS * threads, data)
    wider = with_shared_memory_times(-(-threads // probe.block[0]), probe)
    return folded(replace(wider, inputs=inputs), BLOCKS, threads)


def with_shared_memory_times(factor: int, probe: Probe) -> Probe:
    ptx = re.sub(r"(\.shared .*\[)(\d+)\];", lambda size: f"{size[1]}{factor * int(size[2])}];", probe.ptx)
    return replace(probe, ptx=ptx)


def folded(probe: Probe, blocks: int, threads: int) -> Probe:
    """A block is narrower than a warp, so that %tid.x tells neither a thread's lane nor its warp."""
    grid, block = (blocks // 4, 2, 2), (threads // 8, 4, 2)
    name = f"{probe.name[:-1]},{_LABEL}]" if probe.name.endswith("]") else f"{probe.name}[{_LABEL}]"
    ptx = probe.ptx.replace(probe.name, name, 1).replace("%ntid.x", str(threads))
    ptx = ptx.replace(".reg .u32 %row,", ".reg .u32 %axis, %row,")
    for register, extents in (("%ctaid", grid), ("%tid", block)):
        ptx = re.sub(rf"mov\.u32 (%\w+), {register}\.x;", _numbering(r"\1", register, extents), ptx)
    return replace(probe, name=name, ptx=ptx, grid=grid, block=block, edition=2)


def _numbering(target: str, register: str, extents: Dimensions) -> str:
    lines = [f"mov.u32 {target}, {register}.z;"]
    for axis, extent in (("y", extents[1]), ("x", extents[0])):
        lines += [f"mov.u32 %axis, {register}.{axis};", f"mad.lo.u32 {target}, {target}, {extent}, %axis;"]
    return "\n    ".join(lines)


def _repeated(table: Table, rows: int, data: Collection[str]) -> Table:
    """A short last warp is left out, so that every row keeps its lane."""
    chosen = np.arange(rows) % (table.rows // WARP * WARP or table.rows)
    columns = {field.name: table[field.name][chosen] for field in table.layout.fields}
    for field in map(table.layout.field, data):
        columns[field.name] = np.frombuffer(
            seeded("spread", field).randbytes(rows * field.size), field.element
        )
    return Table.of(table.layout, columns)
