"""Launching kernels."""

import ctypes
import math
from collections.abc import Callable

from ptxemu import engines
from ptxemu.dropin.driver.abi import Unsigned, array_at, call, fields
from ptxemu.dropin.driver.functions import Function
from ptxemu.dropin.driver.modules import Module
from ptxemu.dropin.driver.state import DRIVER
from ptxemu.dropin.driver.status import DriverError, Status, require, warn
from ptxemu.dropin.driver.streams import AnyStream, Work, find_stream
from ptxemu.errors import Fault
from ptxemu.machine import arguments
from ptxemu.machine.launch import Dimensions, Launch
from ptxemu.program.kernel import Kernel

_END, _BUFFER_POINTER, _BUFFER_SIZE = range(3)  # the keys of `extra`
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4  # CUlaunchAttributeID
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
BEFORE_LAUNCH: list[Callable[[Module], None]] = []
GEOMETRY = "grid_x grid_y grid_z block_x block_y block_z shared"


class Configuration(ctypes.Structure):
    _fields_ = fields(uint=GEOMETRY, uint64="stream attributes", uint_1="attribute_count")


class Attribute(ctypes.Structure):
    _fields_ = [("key", ctypes.c_int), ("padding", ctypes.c_int), ("value", ctypes.c_int * 16)]


def geometry_of(given: ctypes.Structure) -> tuple[Dimensions, Dimensions, int]:
    grid, block = (given.grid_x, given.grid_y, given.grid_z), (given.block_x, given.block_y, given.block_z)
    return grid, block, given.shared


def prepare(
    function: Function,
    geometry: tuple[Dimensions, Dimensions, int],
    pointers: int,
    extra: int,
    cooperative: bool = False,
) -> Work:
    """Copies the parameters now. A fault in the work is left for later calls to return, as on a card."""
    grid, block, shared = geometry
    kernel, context = function.kernel, DRIVER.context
    parameters = _parameters(kernel, pointers, extra)
    require(
        shared <= function.max_dynamic_shared,
        reason=f"{kernel.name} asks for {shared} bytes of dynamic shared memory, and may have "
        f"{function.max_dynamic_shared} unless cuFuncSetAttribute allows more",
    )
    if cooperative and 0 < math.prod(block) <= function.max_threads:
        room = function.resident_blocks(math.prod(block), shared)
        require(math.prod(grid) <= room, Status.COOPERATIVE_LAUNCH_TOO_LARGE)
    module = function.module

    def run() -> None:
        require(module.alive, Status.INVALID_HANDLE)
        launch = Launch(module.instance, kernel, grid, block, shared, parameters, cooperative)
        for hook in BEFORE_LAUNCH:
            hook(module)
        try:
            engines.run(launch)
        except Fault as fault:
            DRIVER.faults[context.ordinal] = _STATUS_OF_FAULT.get(fault.kind, Status.LAUNCH_FAILED)
            warn(fault)

    return run


def _parameters(kernel: Kernel, pointers: int, extra: int) -> bytes:
    slots = kernel.parameters
    if not slots:
        return b""
    require(bool(pointers) != bool(extra), reason=f"{kernel.name} needs either kernelParams or extra")
    if pointers:
        addresses = array_at(pointers, len(slots))
        require(all(addresses), reason=f"{kernel.name} takes {len(slots)} arguments, and one is missing")
        values = [ctypes.string_at(at, slot.size) for at, slot in zip(addresses, slots, strict=True)]
        return arguments.pack(kernel, values)
    options = _options(extra)
    given, needed = array_at(options.get(_BUFFER_SIZE, 0), 1)[0], slots[-1].offset + slots[-1].size
    require(given >= needed, reason=f"{kernel.name} takes {needed} bytes of parameters, not {given}")
    return bytes(array_at(options.get(_BUFFER_POINTER, 0), needed, ctypes.c_char))


def _options(extra: int) -> dict[int, int]:
    options = {}
    while (key := array_at(extra, 1)[0]) != _END:
        if key not in (_BUFFER_POINTER, _BUFFER_SIZE):
            raise DriverError(Status.INVALID_VALUE, f"extra has the unknown key {key:#x}")
        options[key] = array_at(extra, 2)[1]
        extra += 16
    return options


def _require_current(function: Function) -> None:
    require(
        function.module.owner is DRIVER.context, Status.INVALID_HANDLE, "the kernel is of another context"
    )


def _declare_launch(name: str, cooperative: bool) -> None:
    @call(name)
    def launch(
        function: Function,
        grid_x: Unsigned,
        grid_y: Unsigned,
        grid_z: Unsigned,
        block_x: Unsigned,
        block_y: Unsigned,
        block_z: Unsigned,
        shared: Unsigned,
        stream: AnyStream,
        pointers: int,
        extra: int,
    ) -> None:
        geometry = (grid_x, grid_y, grid_z), (block_x, block_y, block_z), shared
        _require_current(function)
        # The cooperative call has no `extra`.
        stream.submit(prepare(function, geometry, pointers, 0 if cooperative else extra, cooperative))


_declare_launch("cuLaunchKernel", cooperative=False)
_declare_launch("cuLaunchCooperativeKernel", cooperative=True)


@call("cuLaunchKernelEx", since=11060)
def launch_configured(configuration: Configuration, function: Function, pointers: int, extra: int) -> None:
    _require_current(function)
    listed = array_at(configuration.attributes, configuration.attribute_count, Attribute)
    attributes = {attribute.key: attribute.value for attribute in listed}
    cluster = attributes.get(_CLUSTER_DIMENSION, [])[:3]
    require(all(size <= 1 for size in cluster), Status.NOT_SUPPORTED, "clusters are not emulated")
    cooperative = bool(attributes.get(_COOPERATIVE, [0])[0])
    work = prepare(function, geometry_of(configuration), pointers, extra, cooperative)
    find_stream(configuration.stream).submit(work)
