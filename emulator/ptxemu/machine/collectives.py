"""Brings together the lanes that a warp-wide instruction names, even from different places in the code."""

from collections.abc import Sequence

import numpy as np

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Kind
from ptxemu.machine.batch import EXITED, PC_MASK, WAITING, Batch
from ptxemu.machine.operands import Operands, operands_of, read_each, write_results
from ptxemu.machine.threads import Observer, Threads, observed
from ptxemu.numeric.arrays import Array

_WHOLE_WARP = np.uint32(0xFFFFFFFF)


def complete(threads: Threads) -> bool:
    """Whether every lane that these threads wait for is among them."""
    if threads.count == threads.batch.size:
        return True
    return not (members_of(threads) & _live(threads) & ~threads.present).any()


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
        results = threads.op.definition.meaning(threads, threads.op.form, **operands)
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


def _live(threads: Threads) -> Array:
    return threads.batch.lanes_by_warp(np.flatnonzero(threads.batch.pc < EXITED))[threads.warp]
