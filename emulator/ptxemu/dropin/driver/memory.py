"""Device, page-locked and managed memory."""

import ctypes
import mmap
from enum import IntEnum
from typing import ClassVar

import numpy as np

from ptxemu.dropin.driver.abi import Needs, OptionalWord, Out, OutWord, Unsigned, array_at, call
from ptxemu.dropin.driver.state import DRIVER, Handle
from ptxemu.dropin.driver.status import DriverError, Status, require
from ptxemu.machine import host
from ptxemu.machine.memory import FIRST_ADDRESS, Region

_PITCH_ALIGNMENT = 512


class MemoryType(IntEnum):
    HOST = 1
    DEVICE = 2
    ARRAY = 3
    UNIFIED = 4


class Allocation(Handle):
    """`kind` is device, managed, page-locked or registered. All but the first keep their host address."""

    by_start: ClassVar[dict[int, "Allocation"]] = {}
    device_bytes: ClassVar[int] = 0

    def __init__(self, kind: str, size: int, registered_at: int = 0) -> None:
        require(size)
        self.kind, self.context = kind, DRIVER.context
        name = f"a {kind} allocation"
        if registered_at:
            self.region = DRIVER.device.memory.map(name, registered_at, size, start=registered_at)
        else:
            require(
                Allocation.device_bytes + size <= DRIVER.setup.profile.global_memory, Status.OUT_OF_MEMORY
            )
            self.region = (
                DRIVER.device.memory.allocate(name, size) if kind == "device" else _pages(name, size)
            )
        super().__init__(self.context)
        self.by_start[self.region.start] = self
        Allocation.device_bytes += size * (kind == "device")

    def destroy(self) -> None:
        super().destroy()
        del self.by_start[self.region.start]
        Allocation.device_bytes -= self.region.size * (self.kind == "device")
        DRIVER.device.memory.free(self.region.start)


def _pages(name: str, size: int) -> Region:
    try:  # the byte to spare keeps the next allocation from starting where this one ends
        pages = np.frombuffer(mmap.mmap(-1, size + 1, mmap.MAP_PRIVATE), np.uint8)
    except OSError:
        raise DriverError(Status.OUT_OF_MEMORY) from None
    return DRIVER.device.memory.map(name, host.address_of(pages), size, pages, start=host.address_of(pages))


def region_at(address: int, otherwise: Status = Status.INVALID_VALUE) -> Region:
    region = DRIVER.device.memory.region_at(address)
    if region is None:
        raise DriverError(otherwise)
    return region


def host_address(address: int, size: int, memory_type: int = MemoryType.DEVICE) -> int:
    """Where these bytes are in the host. Those of an allocation must all lie inside it."""
    memory = DRIVER.device.memory
    region = memory.region_at(address)
    if region is None and memory_type != MemoryType.DEVICE and mmap.PAGESIZE <= address < FIRST_ADDRESS:
        return address
    if region is None or address + size > region.start + region.size:
        raise DriverError(Status.INVALID_VALUE, f"{size} bytes at {memory.explain(address)[1]}")
    return region.host + address - region.start


def _release(address: int, kinds: tuple[str, ...], otherwise: Status = Status.INVALID_VALUE) -> None:
    if address:
        require(address in Allocation.by_start and Allocation.by_start[address].kind in kinds, otherwise)
        Allocation.by_start[address].destroy()


@call("cuMemAlloc_v2")
def allocate(result: OutWord, size: int) -> None:
    result.set(Allocation("device", size).region.start)


@call("cuMemAllocPitch_v2")
def allocate_pitched(result: OutWord, pitch: OutWord, width: int, height: int, element: Unsigned) -> None:
    require(element in (4, 8, 16))
    width += -width % _PITCH_ALIGNMENT
    allocate(result, width * height)
    pitch.set(width)


@call("cuMemAllocManaged")
def allocate_managed(result: OutWord, size: int, flags: Unsigned) -> None:
    require(flags in (1, 2))
    result.set(Allocation("managed", size).region.start)


@call("cuMemFree_v2")
def free(address: int) -> None:
    _release(address, ("device", "managed"))


@call("cuMemAllocHost_v2 cuMemHostAlloc")
def allocate_host(result: OutWord, size: int) -> None:
    result.set(Allocation("page-locked", size).region.start if size else None)


@call("cuMemFreeHost")
def free_host(address: int) -> None:
    _release(address, ("page-locked",))


@call("cuMemHostRegister_v2")
def register(address: int, size: int) -> None:
    require(address and address + size <= FIRST_ADDRESS)
    for known in Allocation.by_start.values():
        apart = address + size <= known.region.start or known.region.start + known.region.size <= address
        require(apart, Status.HOST_MEMORY_ALREADY_REGISTERED)
    Allocation("registered", size, address)


@call("cuMemHostUnregister")
def unregister(address: int) -> None:
    require(address)
    _release(address, ("registered",), Status.HOST_MEMORY_NOT_REGISTERED)


@call("cuMemHostGetDevicePointer_v2")
def device_pointer(result: OutWord, address: int) -> None:
    region = region_at(address)
    require(region.start == region.host)
    result.set(address)


@call("cuMemGetInfo_v2")
def usage(free: OptionalWord, total: OptionalWord) -> None:
    free.set(DRIVER.setup.profile.global_memory - Allocation.device_bytes)
    total.set(DRIVER.setup.profile.global_memory)


@call("cuMemGetAddressRange_v2")
def address_range(start: OptionalWord, size: OptionalWord, address: int) -> None:
    region = region_at(address, Status.NOT_FOUND)
    start.set(region.start)
    size.set(region.size)


@call("cuMemPrefetchAsync cuMemAdvise")
@call("cuMemPrefetchAsync_v2 cuMemAdvise_v2", since=12020)
def advise(address: int, size: int) -> None:
    """Managed memory never moves, so only the range is checked."""
    host_address(address, size)


# By CUpointer_attribute.
_ATTRIBUTE_TYPES = dict.fromkeys((1, 3, 4, 7, 11, 12), ctypes.c_uint64) | dict.fromkeys(
    (2, 8, 9), ctypes.c_int
)


def _attributes(address: int) -> dict[int, int]:
    region = DRIVER.device.memory.region_at(address)
    if region is None:
        return {}
    allocation = Allocation.by_start.get(region.start)  # a module's variable has none
    kind, context = (allocation.kind, allocation.context) if allocation else ("device", DRIVER.context)
    return {
        1: context.number,
        2: MemoryType.DEVICE if kind in ("device", "managed") else MemoryType.HOST,
        3: address,
        4: 0 if kind == "device" else address,
        7: allocation.number if allocation else region.start,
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
    region_at(address)
    _write_attribute(result, which, address)


@call("cuPointerGetAttributes", Needs.INIT)
def pointer_attributes(count: Unsigned, attributes: int, results: int, address: int) -> None:
    """Unlike the call for one attribute, this gives zeros for a pointer that it does not know."""
    for which, result in zip(
        array_at(attributes, count, ctypes.c_int), array_at(results, count), strict=True
    ):
        _write_attribute(result, which, address)
