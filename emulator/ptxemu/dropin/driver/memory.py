"""Device, page-locked and managed memory."""

import ctypes
from typing import cast

from ptxemu.dropin.driver.abi import Needs, OptionalWord, Out, OutWord, Unsigned, array_at, call
from ptxemu.dropin.driver.state import current, handle_of, system
from ptxemu.dropin.driver.streams import AnyStream
from ptxemu.dropin.gpu.contexts import Context
from ptxemu.dropin.gpu.memory import MemoryType, pitch_for
from ptxemu.dropin.gpu.status import Status, require


@call("cuMemAlloc_v2")
def allocate(result: OutWord, size: int) -> None:
    result.set(system().memory.allocate(current(), size))


@call("cuMemAllocPitch_v2")
def allocate_pitched(result: OutWord, pitch: OutWord, width: int, height: int, element: Unsigned) -> None:
    require(element in (4, 8, 16))
    allocate(result, pitch_for(width) * height)
    pitch.set(pitch_for(width))


@call("cuMemAllocManaged")
def allocate_managed(result: OutWord, size: int, flags: Unsigned) -> None:
    require(flags in (1, 2))
    result.set(system().memory.allocate(current(), size, "managed"))


@call("cuMemFree_v2")
def free(address: int) -> None:
    system().memory.free(address)


@call("cuMemAllocAsync")
def allocate_on(result: OutWord, size: int, stream: AnyStream) -> None:
    stream.refuse_capture()
    result.set(system().memory.allocate(current(), size) if size else None)


@call("cuMemFreeAsync")
def free_on(address: int, stream: AnyStream) -> None:
    stream.refuse_capture()
    free(address)


@call("cuMemAllocHost_v2 cuMemHostAlloc")
def allocate_host(result: OutWord, size: int) -> None:
    result.set(system().memory.allocate(current(), size, "page-locked") if size else None)


@call("cuMemFreeHost")
def free_host(address: int) -> None:
    system().memory.free_host(address)


@call("cuMemHostRegister_v2")
def register(address: int, size: int) -> None:
    system().memory.register(current(), address, size)


@call("cuMemHostUnregister")
def unregister(address: int) -> None:
    system().memory.unregister(address)


@call("cuMemHostGetDevicePointer_v2")
def device_pointer(result: OutWord, address: int) -> None:
    region = system().memory.region_at(address)
    require(region.start == region.host)
    result.set(address)


@call("cuMemGetInfo_v2")
def usage(free: OptionalWord, total: OptionalWord) -> None:
    free.set(system().memory.available)
    total.set(system().memory.total)


@call("cuMemGetAddressRange_v2")
def address_range(start: OptionalWord, size: OptionalWord, address: int) -> None:
    region = system().memory.region_at(address, Status.NOT_FOUND)
    start.set(region.start)
    size.set(region.size)


@call("cuMemPrefetchAsync cuMemAdvise")
@call("cuMemPrefetchAsync_v2 cuMemAdvise_v2", since=12020)
def advise(address: int, size: int) -> None:
    """Managed memory never moves, so only the range is checked."""
    system().memory.host_address(address, size)


@call("cuStreamAttachMemAsync")
def attach(stream: AnyStream, address: int, size: int) -> None:
    advise(address, size)


# By CUpointer_attribute.
_ATTRIBUTE_TYPES = dict.fromkeys((1, 3, 4, 7, 11, 12), ctypes.c_uint64) | dict.fromkeys(
    (2, 8, 9), ctypes.c_int
)


def _attributes(address: int) -> dict[int, int]:
    region = system().memory.regions.region_at(address)
    if region is None:
        return {}
    allocation = system().memory.allocations.get(region.start)  # a module's variable has none
    kind, context = (
        (allocation.kind, cast(Context, allocation.owner)) if allocation else ("device", current())
    )
    return {
        1: handle_of(context),
        2: MemoryType.DEVICE if kind in ("device", "managed") else MemoryType.HOST,
        3: address,
        4: 0 if kind == "device" else address,
        7: allocation.id if allocation else region.start,
        8: kind == "managed",
        9: context.ordinal,
        11: region.start,
        12: region.size,
    }


def _write_attribute(result: int, which: int, address: int) -> None:
    require(which in _ATTRIBUTE_TYPES, Status.NOT_SUPPORTED)
    Out(_ATTRIBUTE_TYPES[which], result).set(_attributes(address).get(which))


@call("cuPointerGetAttribute", Needs.INIT)
def pointer_attribute(result: int, which: Unsigned, address: int) -> None:
    system().memory.region_at(address)
    _write_attribute(result, which, address)


@call("cuPointerGetAttributes", Needs.INIT)
def pointer_attributes(count: Unsigned, attributes: int, results: int, address: int) -> None:
    """Unlike the call for one attribute, this gives zeros for a pointer that it does not know."""
    for which, result in zip(
        array_at(attributes, count, ctypes.c_int), array_at(results, count), strict=True
    ):
        _write_attribute(result, which, address)
