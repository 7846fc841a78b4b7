"""Brings together the lanes that a warp-wide instruction names, even from different places in the code."""

from collections.abc import Sequence

import numpy as np

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Kind
from ptxemu.machine.batch import EXITED, PC_MASK, WAITING, Batch
from ptxemu.machine.execute import evaluate
from ptxemu.machine.operands import Operands, operands_of, read_each, write_results
from ptxemu.machine.threads import Observer, Threads, observed
from ptxemu.numeric.arrays import Array

_WHOLE_WARP = np.uint32(0xFFFFFFFF)


def incomplete(threads: Threads) -> Array | None:
    """Which of these threads have a warp that must wait for more lanes, if any do. A bad member mask is a fault."""
    members = members_of(threads)
    _check_masks(threads, members)
    if threads.count == threads.batch.size or not (lacking := _absent(threads, members) != 0).any():
        return None
    return np.isin(threads.warp, threads.warp[lacking])


def _check_masks(threads: Threads, members: Array) -> None:
    """A lane that its own mask leaves out is an illegal instruction, but only where the warp has to synchronise.

    ptxas's code skips that step if the lanes that run together give one mask, and it names no lane to wait for.
    """
    left_out = members >> threads.lane & 1 == 0
    if not left_out.any():
        return
    mask_of_first_lane = members[np.searchsorted(threads.warp, threads.warp)]
    synchronising = (members != mask_of_first_lane) | (_absent(threads, members) != 0)
    if (illegal := left_out & np.isin(threads.warp, threads.warp[synchronising])).any():
        at = int(np.argmax(illegal))
        reason = f"the member mask {members[at]:#010x} leaves out lane {threads.lane[at]}, which gave it"
        raise threads.fault("illegal instruction", reason, at)


def release(batch: Batch, observers: Sequence[Observer]) -> bool:
    """Executes the collectives whose lanes have all arrived. Returns whether there were any."""
    by_form: dict[Form, list[Threads]] = {}
    for part in waiting_at(batch, Kind.COLLECTIVE, observers):
        by_form.setdefault(part.op.form, []).append(part)
    released = False
    for parts in by_form.values():
        numbers = np.concatenate([part.number for part in parts])
        members = np.concatenate([members_of(part) for part in parts])
        warps, lanes = batch.places.warp[numbers], batch.places.lane[numbers]
        # Lanes meet only if they name the same mask.
        _, meeting = np.unique(warps << 32 | members, return_inverse=True)
        arrived = np.bincount(meeting, np.ldexp(1.0, lanes.astype(np.int32))).astype(np.uint32)[meeting]
        ready = np.zeros(batch.size, bool)
        ready[numbers] = (
            members & batch.lanes_by_warp(np.flatnonzero(batch.pc < EXITED))[warps] & ~arrived == 0
        )
        if ready.any():
            _execute_together([part.where(ready[part.index]) for part in parts if ready[part.index].any()])
            released = True
    return released


def waiting_at(batch: Batch, kind: Kind, observers: Sequence[Observer] = ()) -> list[Threads]:
    """The threads that wait for their warp at an instruction of this kind, grouped by that instruction."""
    parts = []
    for state in np.unique(batch.pc[batch.pc & WAITING != 0]).tolist():
        op = batch.launch.kernel.program.ops[state & PC_MASK]
        if op.definition.kind is kind:
            parts.append(Threads(batch, np.flatnonzero(batch.pc == state), observers))
            parts[-1].op, parts[-1].pc = op, state & PC_MASK
    return parts


def joined(parts: Sequence[Threads], each: Sequence[Operands]) -> tuple[Threads, Operands]:
    """The threads of all parts as one group, with the operands of each part."""
    first = parts[0]
    if len(parts) == 1:
        return first, each[0]
    numbers = np.concatenate([part.number for part in parts])
    order = np.argsort(numbers)
    threads = Threads(first.batch, numbers[order], first.observers)
    threads.op, threads.pc = first.op, first.pc
    operands: Operands = {}
    for name, example in each[0].items():
        values = np.concatenate([np.asarray(part.get(name, example)) for part in each], axis=-1)[..., order]
        operands[name] = list(values) if isinstance(example, list) else values
    return threads, operands


def _execute_together(parts: list[Threads]) -> None:
    threads, operands = joined(parts, [operands_of(part, part.op) for part in parts])
    with observed(parts):
        results = evaluate(threads, operands)
        for part in parts:
            write_results(part, part.op, results, np.searchsorted(threads.number, part.number))
            threads.batch.pc[part.index] = part.pc + 1


def members_of(threads: Threads) -> Array:
    mask = threads.op.sources.get("membermask")
    return (
        np.full(threads.count, _WHOLE_WARP)
        if mask is None or isinstance(mask, list)
        else read_each(threads, mask)
    )


def _absent(threads: Threads, members: Array) -> Array:
    """The lanes that each thread names, and that are neither here nor gone."""
    live = threads.batch.lanes_by_warp(np.flatnonzero(threads.batch.pc < EXITED))[threads.warp]
    return members & live & ~threads.present
