"""Runs a launch, a batch of blocks at a time.

Every thread has its own program counter. The threads with the lowest run together until they part, wait or
catch up with others. Those that loop for long yield, so a thread that spins cannot starve the one it waits for.
"""

import numpy as np

from ptxemu import card
from ptxemu.isa.notation import Kind
from ptxemu.machine import barriers, collectives, host
from ptxemu.machine.batch import EXITED, PC_MASK, WAITING, YIELDED, Batch
from ptxemu.machine.execute import read, run_effect, run_pure
from ptxemu.machine.launch import Launch
from ptxemu.machine.threads import Threads
from ptxemu.numeric.arrays import Array

BATCH_THREADS = 1 << 15
"""NumPy is quickest when a register fits the CPU's cache."""
BATCH_BYTES = 1 << 28
LOOP_BUDGET = 1024
"""Backward branches between yields."""
POLLING_COST = 512
"""What one counts for when the loop has polled memory that another thread may write."""


def run(launch: Launch) -> None:
    blocks = blocks_in_flight(launch)
    with host.ieee_floats():
        for first in range(0, launch.blocks, blocks):
            batch = Batch(launch, first, min(blocks, launch.blocks - first))
            while advance(batch):
                pass


def blocks_in_flight(launch: Launch) -> int:
    if launch.cooperative:
        return launch.blocks
    block_bytes = (
        launch.threads_per_block * (launch.kernel.register_bytes + launch.stack_size) + launch.shared_size
    )
    if launch.kernel.communicates:  # a block may wait for any other that a real card would hold with it
        wanted, room = card.resident_blocks(launch.threads_per_block, launch.shared_size), 4 * BATCH_BYTES
    else:
        wanted, room = BATCH_THREADS // launch.threads_per_block, BATCH_BYTES
    return max(1, min(wanted, room // block_bytes))


def advance(batch: Batch) -> bool:
    """Runs one group of threads as far as it goes. False once every thread has exited."""
    lowest = int(batch.pc.min())
    if lowest >= EXITED:
        return False
    if lowest >= YIELDED:
        wake(batch)
        return True
    group = batch.pc == lowest
    threads = Threads(batch, None if group.all() else np.flatnonzero(group))
    _run_group(threads, lowest, limit=EXITED if threads.count == batch.size else int(batch.pc[~group].min()))
    return True


def wake(batch: Batch) -> None:
    """No thread can run. Completes what they wait for, and gives those that yielded another turn."""
    released = collectives.release(batch) | barriers.release(batch)
    if not released and not (batch.pc & YIELDED).any():
        raise _deadlock(batch)
    batch.pc &= ~np.uint32(YIELDED)


def _run_group(threads: Threads, pc: int, limit: int) -> None:
    batch, launch = threads.batch, threads.launch
    ops = launch.kernel.program.ops
    budget, polled = LOOP_BUDGET, False
    while pc < min(limit, YIELDED):
        threads.op, threads.pc = ops[pc], pc
        if launch.out_of_time():
            raise threads.fault("timeout", f"the kernel is still running after {launch.timeout} s")
        active, target = step(threads)
        polled |= threads.op.communicates
        if target is None:
            pc += 1
        elif active is threads and isinstance(target, int):
            if target <= pc:
                budget, polled = budget - (POLLING_COST if polled else 1), False
            pc = target if budget > 0 else target | YIELDED
        else:
            # The group parts. Those that loop back would start a new budget, so they yield now if they polled.
            batch.pc[threads.index] = pc + 1
            batch.pc[active.index] = np.where(polled & (target <= pc), target | YIELDED, target)
            return
    batch.pc[threads.index] = pc


def step(threads: Threads) -> tuple[Threads, Array | int | None]:
    """Executes `threads.op`. Returns the threads that its guard let through, and where they go if not onward."""
    op = threads.op
    if op.guard:
        guard = read(threads, op.guard)
        if not guard.any():
            return threads, None
        threads = threads.where(guard)
    kind = op.definition.kind
    if kind is Kind.PURE:
        run_pure(threads, op)
        return threads, None
    if kind is Kind.BARRIER:
        return threads, barriers.reach(threads)
    if kind is Kind.COLLECTIVE and not collectives.complete(threads):
        return threads, threads.pc | WAITING
    return threads, run_effect(threads, op)


def _deadlock(batch: Batch) -> Exception:
    first = int(np.argmax(batch.pc < EXITED))
    stuck = Threads(
        batch, np.flatnonzero((batch.pc < EXITED) & (batch.places.block == batch.places.block[first]))
    )
    ops = batch.launch.kernel.program.ops
    counters, counts = np.unique(batch.pc[stuck.index] & PC_MASK, return_counts=True)
    places = ", ".join(
        f"{count} at line {ops[pc].syntax.line}" for pc, count in zip(counters, counts, strict=True)
    )
    stuck.op = ops[batch.pc[first] & PC_MASK]
    return stuck.fault(
        "deadlock", f"every thread left in the block waits for others that cannot come: {places}"
    )
