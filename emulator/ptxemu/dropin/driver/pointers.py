"""What is known of an address."""

import ctypes
from enum import IntEnum

from ptxemu.dropin.driver.abi import Needs, Out, Unsigned, array_at, call
from ptxemu.dropin.driver.state import handle_of, system
from ptxemu.dropin.gpu.contexts import Context
from ptxemu.dropin.gpu.memory import MemoryType
from ptxemu.dropin.gpu.pools import READ_WRITE, Pooled
from ptxemu.dropin.gpu.status import Status, require


class Attribute(IntEnum):
    CONTEXT = 1
    MEMORY_TYPE = 2
    DEVICE_POINTER = 3
    HOST_POINTER = 4
    SYNCHRONOUS = 6
    BUFFER_ID = 7
    IS_MANAGED = 8
    ORDINAL = 9
    CAN_BE_SHARED = 10
    RANGE_START = 11
    RANGE_SIZE = 12
    IS_MAPPED = 13
    HANDLE_TYPES = 14
    CAN_DO_RDMA = 15
    ACCESS = 16
    POOL = 17
    MAPPING_SIZE = 18
    MAPPING_START = 19
    BLOCK_ID = 20
    CAN_DECOMPRESS = 21


# The documentation gives no size for a boolean. Callers have an int for the two oldest. For the others they have a
# bool or a zeroed int, and one byte suits both.
_TYPES = (
    dict.fromkeys(Attribute, ctypes.c_uint64)
    | dict.fromkeys((Attribute.MEMORY_TYPE, Attribute.ORDINAL, Attribute.ACCESS), ctypes.c_int)
    | dict.fromkeys((Attribute.IS_MANAGED, Attribute.SYNCHRONOUS, Attribute.HANDLE_TYPES), ctypes.c_int)
    | dict.fromkeys(
        (Attribute.IS_MAPPED, Attribute.CAN_BE_SHARED, Attribute.CAN_DO_RDMA, Attribute.CAN_DECOMPRESS),
        ctypes.c_bool,
    )
)


def _attributes(address: int) -> dict[int, int]:
    """Those that are left out are 0."""
    region = system().memory.regions.region_at(address)
    if region is None:
        return {}
    allocation = system().memory.allocations.get(region.start)  # a module's variable has none
    kind, identity = (allocation.kind, allocation.id) if allocation else ("device", region.start)
    values: dict[int, int] = {
        Attribute.MEMORY_TYPE: MemoryType.DEVICE if kind in ("device", "managed") else MemoryType.HOST,
        Attribute.DEVICE_POINTER: address,
        Attribute.HOST_POINTER: 0 if kind == "device" else address,
        Attribute.SYNCHRONOUS: allocation.synchronous if allocation else False,
        Attribute.IS_MANAGED: kind == "managed",
        Attribute.IS_MAPPED: True,
        Attribute.ACCESS: READ_WRITE,
        **dict.fromkeys((Attribute.BUFFER_ID, Attribute.BLOCK_ID), identity),
        **dict.fromkeys((Attribute.RANGE_START, Attribute.MAPPING_START), region.start),
        **dict.fromkeys((Attribute.RANGE_SIZE, Attribute.MAPPING_SIZE), region.size),
    }
    if isinstance(allocation, Pooled):
        return values | {
            Attribute.POOL: handle_of(allocation.pool),
            Attribute.ORDINAL: allocation.pool.location.id,
        }
    context = (allocation and allocation.within(Context)) or next(reversed(system().thread.contexts), None)
    return values | (
        {Attribute.CONTEXT: handle_of(context), Attribute.ORDINAL: context.ordinal} if context else {}
    )


def _write(result: int, which: int, values: dict[int, int]) -> None:
    require(which in _TYPES, Status.INVALID_VALUE, f"the pointer attribute {which} is not emulated")
    Out(_TYPES[Attribute(which)], result).set(values.get(which))


@call("cuPointerGetAttribute", Needs.INIT)
def pointer_attribute(result: int, which: Unsigned, address: int) -> None:
    values = _attributes(address)
    require(values and (which != Attribute.HOST_POINTER or values[which]))
    _write(result, which, values)


@call("cuPointerGetAttributes", Needs.INIT)
def pointer_attributes(count: Unsigned, attributes: int, results: int, address: int) -> None:
    """Unlike the call for one attribute, this gives zeros for a pointer that it does not know."""
    values = _attributes(address)
    for which, result in zip(
        array_at(attributes, count, ctypes.c_int), array_at(results, count), strict=True
    ):
        _write(result, which, values)


@call("cuPointerSetAttribute", Needs.INIT)
def set_pointer_attribute(value: int, which: Unsigned, address: int) -> None:
    require(which == Attribute.SYNCHRONOUS)
    system().memory.allocation_at(address).synchronous = array_at(value, 1, ctypes.c_bool)[0]
