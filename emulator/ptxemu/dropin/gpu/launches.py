"""Launching kernels."""

import ctypes
import math
from typing import NamedTuple

from ptxemu import engines
from ptxemu.dropin.gpu.contexts import Context
from ptxemu.dropin.gpu.lifetime import living
from ptxemu.dropin.gpu.modules import Function
from ptxemu.dropin.gpu.status import Status, refused_as, require, warn
from ptxemu.dropin.gpu.streams import Work
from ptxemu.errors import Fault
from ptxemu.machine.launch import Dimensions, Launch

_LIBC = ctypes.CDLL(None)
_STATUS_OF_FAULT = {
    **dict.fromkeys(
        ("null pointer", "out of bounds", "use after free", "read-only", "stack overflow", "bad image"),
        Status.ILLEGAL_ADDRESS,
    ),
    "misaligned": Status.MISALIGNED_ADDRESS,
    "illegal instruction": Status.ILLEGAL_INSTRUCTION,
    "assert": Status.ASSERT,
    "timeout": Status.LAUNCH_TIMEOUT,
}


class Geometry(NamedTuple):
    grid: Dimensions
    block: Dimensions
    dynamic_shared: int = 0


def _flush_host_output() -> None:
    """A kernel prints through Python, and must not overtake what the host has left in C's buffer."""
    _LIBC.fflush(ctypes.c_void_p.in_dll(_LIBC, "stdout"))


def require_loaded_in(context: Context, function: Function) -> None:
    """A stream takes only its context's kernels, where a graph takes any."""
    require(
        function.module_in(context).context is context,
        Status.INVALID_HANDLE,
        "the kernel is of another context",
    )


def prepare(
    context: Context, function: Function, geometry: Geometry, parameters: bytes, *, cooperative: bool = False
) -> Work:
    """A launch for a stream or a graph. A fault in it is left for later calls to return, as on a card."""
    grid, block, shared = geometry
    kernel, allowed = function.kernel, function.settings.max_dynamic_shared
    require(
        shared <= allowed,
        reason=f"{kernel.name} asks for {shared} bytes of dynamic shared memory, and may have "
        f"{allowed} unless cuFuncSetAttribute or cudaFuncSetAttribute allows more",
    )
    if cooperative and 0 < math.prod(block) <= function.max_threads:
        room = function.resident_blocks(math.prod(block), shared)
        require(math.prod(grid) <= room, Status.COOPERATIVE_LAUNCH_TOO_LARGE)
    module = function.module_in(context)

    def run() -> None:
        with refused_as(Status.INVALID_VALUE):
            launch = Launch(
                instance=living(module).instance,
                kernel=kernel,
                grid=grid,
                block=block,
                dynamic_shared=shared,
                parameters=parameters,
                cooperative=cooperative,
            )
            module.context.images.refresh()
            module.images.refresh()
            _flush_host_output()
            try:
                engines.run(launch)
            except Fault as fault:
                context.system.faults[context.ordinal] = _STATUS_OF_FAULT.get(
                    fault.kind, Status.LAUNCH_FAILED
                )
                warn(fault)

    return run
