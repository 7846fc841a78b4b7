"""Branches, calls, the stack, and the few instructions that stop or stall a thread.

`.uni` is the program's promise that a warp does not part here, which changes no result.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import numpy as np

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, control, effect, newer, pure
from ptxemu.machine import stack
from ptxemu.machine.batch import EXITED
from ptxemu.machine.execute import read_each
from ptxemu.numeric.arrays import Array
from ptxemu.program.ops import Call, Label, Routine

if TYPE_CHECKING:
    from ptxemu.machine.threads import Threads

_STACK = Since(7.3, 52)
_LONGEST_SLEEP = 1_000_000


@control("bra{.uni} target:label")
def branch(threads: Threads, form: Form, target: Label) -> int:
    return target.pc


@control("brx.idx{.uni} index:u32, targets:labels", since=Since(6.0, 30))
def branch_indexed(threads: Threads, form: Form, index: Array, targets: list[Label]) -> Array:
    if (beyond := index >= len(targets)).any():
        at = int(np.argmax(beyond))
        raise threads.fault(
            "illegal instruction", f"index {index[at]} is past the {len(targets)} targets", at
        )
    return np.array([target.pc for target in targets])[index]


@control("call{.uni} ...")
def call(threads: Threads, form: Form, call: Call) -> Array | int:
    if isinstance(call.callee, Routine):
        return stack.enter(threads, call, call.callee)
    addresses = read_each(threads, call.callee).copy()
    targets = np.empty(threads.count, np.int64)
    for address in np.unique(addresses).tolist():
        there = addresses == address
        callee = threads.launch.kernel.program.addressed.get(address)
        if callee is None or callee.syntax.is_kernel:
            raise threads.where(there).fault(
                "illegal instruction", f"{address:#x} is not the address of a function"
            )
        targets[there] = stack.enter(threads.where(there), call, callee)
    return targets


@control("ret{.uni}")
def ret(threads: Threads, form: Form) -> Array | int:
    return EXITED if threads.op.routine.syntax.is_kernel else stack.leave(threads)


@control("exit")
def exit_(threads: Threads, form: Form) -> int:
    return EXITED


def _check_alignment(form: Form) -> str | None:
    alignment = form.immediate("alignment") if form.details else 8
    return (
        None
        if alignment in [1 << power for power in range(24)]
        else "the alignment must be a power of two up to 2^23"
    )


@effect("alloca.type d, size{, #alignment}", type="u32 u64", since=_STACK, check=_check_alignment)
def alloca(threads: Threads, form: Form, size: Array) -> Array:
    return stack.allocate(threads, size, max(8, form.immediate("alignment") if form.details else 8))


@effect("stacksave.type d", type="u32 u64", since=_STACK)
def stacksave(threads: Threads, form: Form) -> Array:
    return threads.batch.stack_pointer[threads.index]


@effect("stackrestore.type a", type="u32 u64", since=_STACK)
def stackrestore(threads: Threads, form: Form, a: Array) -> None:
    if (bad := (a > threads.launch.stack_size) | (a < threads.launch.kernel.routine.frame_size)).any():
        raise threads.fault("stack overflow", "this value did not come from stacksave", int(np.argmax(bad)))
    threads.batch.stack_pointer[threads.index] = a


@effect("trap")
@effect("brkpt")
def trap(threads: Threads, form: Form) -> NoReturn:
    """With no debugger attached, a breakpoint ends the launch too."""
    raise threads.fault("trap", f"the kernel executed {form}")


@effect("nanosleep.u32 t", since=Since(6.3, 70), communicates=True)
def nanosleep(threads: Threads, form: Form, t: Array) -> None:
    threads.launch.instance.device.clock += min(int(t.max()), _LONGEST_SLEEP)


def _check_event(form: Form) -> str | None:
    limit = 1 << 16 if "mask" in form else 16
    return (
        f"the operand must be below {limit}"
        if form.details and not 0 <= form.immediate("a") < limit
        else None
    )


@pure("pmevent{.mask} #a", check=_check_event)
def pmevent(form: Form) -> tuple[()]:
    """No profiler is attached."""
    return ()


newer("setmaxnreg ...", 90)
