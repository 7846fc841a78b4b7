"""A block's sixteen barriers. They count whole warps, and exited threads hold nobody up."""

from collections.abc import Sequence

import numpy as np

from ptxemu import card
from ptxemu.isa.notation import Kind
from ptxemu.machine.batch import BLOCKED, EXITED, PC_MASK, WAITING, Arrival, Batch
from ptxemu.machine.collectives import waiting_at
from ptxemu.machine.operands import read_each, write_results
from ptxemu.machine.threads import Observer, Threads
from ptxemu.numeric.arrays import Array
from ptxemu.program.ops import Op, Source


def is_plain(op: Op) -> bool:
    """Whether a barrier instruction names a valid barrier by a constant, and has no count and no vote."""
    barrier = op.sources["a"]
    fixed = isinstance(barrier, Source) and barrier.base is None and barrier.offset < card.BARRIERS
    return fixed and len(op.sources) == 1


def reach(threads: Threads) -> Array | int | None:
    """A block that comes to a plain barrier all together has nobody to wait for. Other threads wait."""
    batch = threads.batch
    if not is_plain(threads.op) or batch.arrivals or threads.observers:
        return threads.pc | WAITING
    if threads.count == batch.size:
        return None
    live = np.bincount(batch.places.block[batch.pc < EXITED], minlength=batch.blocks)
    whole = (np.bincount(threads.block, minlength=batch.blocks) == live)[threads.block]
    return None if whole.all() else np.where(whole, threads.pc + 1, threads.pc | WAITING)


def release(batch: Batch, observers: Sequence[Observer]) -> bool:
    """Lets each warp arrive whose lanes have gathered, and opens the barriers that are full."""
    progress = False
    live = np.flatnonzero(batch.pc < EXITED)
    live_warps = np.count_nonzero(batch.lanes_by_warp(live).reshape(batch.blocks, -1), axis=1)
    for numbers, barrier, expected, waits in _gathered_warps(batch, live):
        progress = True
        key = int(batch.places.block[numbers[0]]), barrier
        batch.pc[numbers] = (batch.pc[numbers] & PC_MASK) + (BLOCKED if waits else 1)
        batch.arrivals.setdefault(key, []).append(Arrival(numbers if waits else numbers[:0], expected))
        for observer in observers:
            observer.arrived(key, numbers)
        if len(batch.arrivals[key]) == (expected // card.WARP_SIZE or batch.launch.warps_per_block):
            _open(batch, key, observers)
    for key, arrivals in list(batch.arrivals.items()):
        everyone_waits = sum(len(arrival.waiting) > 0 for arrival in arrivals) == live_warps[key[0]]
        if everyone_waits and arrivals[-1].expected <= batch.launch.warps_per_block * card.WARP_SIZE:
            _open(batch, key, observers)
            progress = True
    return progress


def _gathered_warps(batch: Batch, live: Array) -> list[tuple[Array, int, int, bool]]:
    """Each warp whose live lanes all wait at one barrier: its threads, the barrier, the count, and if it stays."""
    barrier, expected = np.full(batch.size, -1), np.zeros(batch.size, np.int64)
    waits = np.zeros(batch.size, bool)
    for part in waiting_at(batch, Kind.BARRIER):
        barrier[part.index], expected[part.index] = _operand(part, "a"), _operand(part, "b")
        waits[part.index] = "arrive" not in part.op.form
        if (bad := barrier[part.index] >= card.BARRIERS).any():
            raise part.fault("illegal instruction", "barriers are numbered 0 to 15", int(np.argmax(bad)))
        if (bad := expected[part.index] % card.WARP_SIZE != 0).any():
            raise part.fault(
                "illegal instruction", "a thread count must be a multiple of 32", int(np.argmax(bad))
            )
    starts = np.flatnonzero(np.diff(batch.places.warp[live], prepend=-1))
    lowest, highest = np.minimum.reduceat(barrier[live], starts), np.maximum.reduceat(barrier[live], starts)
    ends = np.append(starts[1:], len(live))
    gathered = (lowest >= 0) & (lowest == highest)
    return [
        (live[start:end], int(barrier[live[start]]), int(expected[live[start]]), bool(waits[live[start]]))
        for start, end in zip(starts[gathered], ends[gathered], strict=True)
    ]


def _open(batch: Batch, key: tuple[int, int], observers: Sequence[Observer]) -> None:
    numbers = np.sort(np.concatenate([arrival.waiting for arrival in batch.arrivals.pop(key)]))
    counters = batch.pc[numbers] & PC_MASK
    batch.pc[numbers] = counters + 1
    voters = []
    for pc in np.unique(counters).tolist():
        if (op := batch.launch.kernel.program.ops[pc]).destinations:
            voters.append(Threads(batch, numbers[counters == pc]))
            voters[-1].op = op
    votes = sum(np.count_nonzero(_operand(part, "c")) for part in voters)
    for part in voters:
        outcome = part.op.definition.meaning(part.op.form, votes, sum(each.count for each in voters))
        write_results(part, part.op, np.array([outcome]))
    for observer in observers:
        observer.released(key, numbers)


def _operand(threads: Threads, name: str) -> Array | int:
    source = threads.op.sources.get(name)
    return read_each(threads, source) if isinstance(source, Source) else 0
