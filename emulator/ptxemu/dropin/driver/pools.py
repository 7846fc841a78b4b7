"""Memory pools and stream-ordered allocation."""

import ctypes
from typing import Any

from ptxemu.dropin.driver.abi import Needs, Ordinal, Out, OutInt, OutWord, Unsigned, array_at, call, fields
from ptxemu.dropin.driver.locations import Access, LocationAt, location_in
from ptxemu.dropin.driver.state import context_of, system
from ptxemu.dropin.driver.streams import AnyStream
from ptxemu.dropin.gpu.locations import Location, Place
from ptxemu.dropin.gpu.pools import Attribute, Pool
from ptxemu.dropin.gpu.status import Status, require


class Properties(ctypes.Structure):
    _fields_ = fields(uint="allocation_type handle_types", uint64="location security max_size")


@call("cuMemAllocAsync", Needs.INIT)
def allocate_on(result: OutWord, size: int, stream: AnyStream) -> None:
    device = Location(Place.DEVICE, context_of(stream).ordinal)
    allocate_from(result, size, system().pools.current(device), stream)


@call("cuMemAllocFromPoolAsync", Needs.INIT)
def allocate_from(result: OutWord, size: int, pool: Pool, stream: AnyStream) -> None:
    context_of(stream).check()
    result.set(system().pools.allocate(pool, size, stream))


@call("cuMemFreeAsync", Needs.INIT)
def free_on(address: int, stream: AnyStream) -> None:
    context_of(stream).check()
    system().pools.free(address, stream)


@call("cuMemPoolCreate", Needs.INIT)
def create(result: OutWord, given: Properties) -> None:
    require(not given.handle_types, Status.NOT_SUPPORTED, "sharing memory between processes is not emulated")
    result.set(Pool(system(), location_in(given.location), given.allocation_type, given.max_size))


@call("cuMemPoolDestroy", Needs.INIT)
def destroy(pool: Pool) -> None:
    system().pools.destroy(pool)


@call("cuDeviceGetDefaultMemPool", Needs.INIT)
def default_of_device(result: OutWord, device: Ordinal) -> None:
    result.set(system().pools.default(Location(Place.DEVICE, device)))


@call("cuDeviceGetMemPool", Needs.INIT)
def current_of_device(result: OutWord, device: Ordinal) -> None:
    result.set(system().pools.current(Location(Place.DEVICE, device)))


@call("cuDeviceSetMemPool", Needs.INIT)
def choose_for_device(device: Ordinal, pool: Pool) -> None:
    system().pools.choose(pool, Location(Place.DEVICE, device))


@call("cuMemGetDefaultMemPool", Needs.INIT)
def default_of(result: OutWord, location: LocationAt, allocation_type: Unsigned) -> None:
    result.set(system().pools.default(location, allocation_type))


@call("cuMemGetMemPool", Needs.INIT)
def current_of(result: OutWord, location: LocationAt, allocation_type: Unsigned) -> None:
    result.set(system().pools.current(location, allocation_type))


@call("cuMemSetMemPool", Needs.INIT)
def choose(location: LocationAt, allocation_type: Unsigned, pool: Pool) -> None:
    system().pools.choose(pool, location, allocation_type)


def _type_of(which: int) -> Any:
    counts_bytes = Attribute.RELEASE_THRESHOLD <= which <= Attribute.MOST_USED or which == Attribute.MAX_SIZE
    return ctypes.c_uint64 if counts_bytes else ctypes.c_int


@call("cuMemPoolGetAttribute", Needs.INIT)
def get_attribute(pool: Pool, which: Unsigned, result: int) -> None:
    Out(_type_of(which), result).set(pool.attribute(which))


@call("cuMemPoolSetAttribute", Needs.INIT)
def set_attribute(pool: Pool, which: Unsigned, value: int) -> None:
    pool.set_attribute(which, array_at(value, 1, _type_of(which))[0])


@call("cuMemPoolGetAccess", Needs.INIT)
def get_access(flags: OutInt, pool: Pool, location: LocationAt) -> None:
    flags.set(pool.access(location))


@call("cuMemPoolSetAccess", Needs.INIT)
def set_access(pool: Pool, listed: int, count: int) -> None:
    for access in array_at(listed, count, Access):
        pool.set_access(access.location, access.flags)


@call("cuMemPoolTrimTo", Needs.INIT)
def trim(pool: Pool) -> None:
    """A pool holds nothing that is not in use."""
