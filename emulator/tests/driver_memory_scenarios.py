"""Scenarios about pools, managed memory, pointers, peers and virtual memory."""

import ctypes
import mmap

from cuda.bindings import driver as cu
from numpy.testing import assert_equal

from driver_support import HEADER, download, fails, kernel, launch, ok, plain, scenario, start, sticks, upload

PINNED = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
DEVICE, HOST = cu.CUmemLocationType(1), cu.CUmemLocationType(2)
MANAGED = """
.global .attribute(.managed) .align 4 .u32 counter = 5;
.global .u64 pointer = counter;
.entry count() {
    .reg .b64 %d;
    red.global.add.u32 [counter], 1; ld.global.u64 %d, [pointer]; red.global.add.u32 [%d], 10;
}
"""


def location(place, number=0):
    made = cu.CUmemLocation()
    made.type, made.id = place, number
    return made


def of_pointer(name, address):
    return cu.cuPointerGetAttribute(getattr(cu.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}"), address)


def of_pool(name, pool):
    return int(ok(cu.cuMemPoolGetAttribute(pool, getattr(cu.CUmemPool_attribute, f"CU_MEMPOOL_ATTR_{name}"))))


@scenario
def a_pool_keeps_accounts_and_its_memory_outlives_it():
    scale, properties = kernel(start(), "scale"), cu.CUmemPoolProps()
    properties.allocType, properties.location, properties.maxSize = PINNED, location(DEVICE), 100
    pool, default = ok(cu.cuMemPoolCreate(properties)), ok(cu.cuDeviceGetDefaultMemPool(0))
    ok(cu.cuDeviceSetMemPool(0, pool))
    kept, freed = ok(cu.cuMemAllocAsync(4, 0)), ok(cu.cuMemAllocFromPoolAsync(60, pool, 0))
    fails("OUT_OF_MEMORY", cu.cuMemAllocAsync(60, 0))
    ok(cu.cuMemFreeAsync(freed, 0))
    assert_equal([of_pool(name, pool) for name in ("USED_MEM_CURRENT", "USED_MEM_HIGH")], [4, 64])
    ok(
        cu.cuMemPoolSetAttribute(
            pool, cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, cu.cuuint64_t(1 << 40)
        )
    )
    assert_equal(of_pool("RELEASE_THRESHOLD", pool), 1 << 40)
    assert_equal(int(ok(of_pointer("MEMPOOL_HANDLE", kept))), int(pool))
    fails("INVALID_VALUE", cu.cuMemPoolDestroy(default))
    ok(cu.cuMemPoolDestroy(pool))
    assert_equal(int(ok(cu.cuDeviceGetMemPool(0))), int(default))
    ok(cu.cuMemsetD32(kept, 3, 1))
    ok(launch(scale, 2, kept))
    assert_equal(download(kept, 1), [6])
    ok(cu.cuMemFree(kept))
    sticks("ILLEGAL_ADDRESS", launch(scale, 2, freed))


@scenario
def advice_is_remembered_page_by_page():
    start()
    page = mmap.PAGESIZE
    data = int(ok(cu.cuMemAllocManaged(2 * page, 1)))

    def attribute(which, size, count=1):
        values = (ctypes.c_int * count)()
        ok(plain("cuMemRangeGetAttribute", values, 4 * count, which, data, size))
        return list(values)

    on_host, on_device = int(HOST), int(DEVICE)
    ok(plain("cuMemAdvise_v2", data, 1, 1, 0))  # read mostly
    ok(plain("cuMemAdvise_v2", data, 2 * page, 3, on_host))  # preferred
    ok(plain("cuMemAdvise", data, 2 * page, 5, 0))  # accessed by device 0
    ok(plain("cuMemPrefetchAsync_v2", data, page, on_device, 0, 0))
    assert_equal([attribute(which, page) for which in (1, 2, 4, 7)], [[1], [-1], [0], [on_device]])
    assert_equal([attribute(which, page + 1) for which in (1, 2, 4, 7)], [[0], [-1], [-2], [0]])
    assert_equal(attribute(3, 2 * page, count=2), [0, -2])
    fails("INVALID_DEVICE", plain("cuMemPrefetchAsync", data, page, 1, 0))
    fails("INVALID_VALUE", plain("cuMemPrefetchAsync", data, 2 * page + 1, 0, 0))
    fails("INVALID_VALUE", plain("cuMemPrefetchAsync", upload([1]), 4, 0, 0))


@scenario
def the_host_and_every_device_share_a_managed_variable():
    start(devices="8.6; 8.6")
    library = ok(cu.cuLibraryLoadData((HEADER + MANAGED).encode(), [], [], 0, [], [], 0))
    address, size = ok(cu.cuLibraryGetManaged(library, b"counter"))
    counter = ctypes.c_uint32.from_address(int(address))
    assert_equal((counter.value, size, ok(of_pointer("IS_MANAGED", address))), (5, 4, True))
    counter.value = 100
    for device in (0, 1):
        ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(device))))
        ok(launch(ok(cu.cuLibraryGetKernel(library, b"count"))))
    assert_equal(counter.value, 122)
    fails("NOT_FOUND", cu.cuLibraryGetManaged(library, b"pointer"))
    fails("INVALID_VALUE", cu.cuMemFree(address))
    ok(cu.cuLibraryUnload(library))
    fails("INVALID_VALUE", of_pointer("IS_MANAGED", address))


@scenario
def pointers_say_what_they_are():
    start(devices="8.6; 8.6")
    ok(cu.cuCtxSetCurrent(second := ok(cu.cuDevicePrimaryCtxRetain(1))))
    data, pinned = upload([1, 2, 3]), ok(cu.cuMemHostAlloc(4, 1))
    assert_equal(ok(cu.cuMemHostGetFlags(pinned)), 3)
    ok(cu.cuCtxSetCurrent(0))
    ok(plain("cuPointerSetAttribute", ctypes.byref(ctypes.c_int(1)), 6, data))
    expected = {
        "CONTEXT": second,
        "DEVICE_ORDINAL": 1,
        "RANGE_START_ADDR": data,
        "RANGE_SIZE": 12,
        "MAPPED": 1,
        "SYNC_MEMOPS": 1,
    }
    for name, value in expected.items():
        assert_equal(int(ok(of_pointer(name, data + 5))), int(value), name)
    assert_equal(ok(of_pointer("HOST_POINTER", pinned)), pinned)
    fails("INVALID_VALUE", of_pointer("HOST_POINTER", data))
    fails("INVALID_VALUE", of_pointer("MEMORY_TYPE", data + 12))


@scenario
def devices_of_one_generation_are_peers():
    start(devices="8.6; 8.9; 7.5")
    _, peer, stranger = (ok(cu.cuDevicePrimaryCtxRetain(device)) for device in range(3))
    assert_equal([ok(cu.cuDeviceCanAccessPeer(0, device)) for device in range(3)], [0, 1, 0])
    assert_equal(ok(cu.cuDeviceGetP2PAttribute(cu.CUdevice_P2PAttribute(2), 0, 1)), 1)
    fails("PEER_ACCESS_UNSUPPORTED", cu.cuCtxEnablePeerAccess(stranger, 0))
    fails("PEER_ACCESS_NOT_ENABLED", cu.cuCtxDisablePeerAccess(peer))
    ok(cu.cuCtxEnablePeerAccess(peer, 0))
    fails("PEER_ACCESS_ALREADY_ENABLED", cu.cuCtxEnablePeerAccess(peer, 0))
    ok(cu.cuDevicePrimaryCtxReset(1))
    ok(cu.cuCtxEnablePeerAccess(peer, 0))
    ok(cu.cuCtxDisablePeerAccess(peer))


@scenario
def one_block_is_mapped_twice_side_by_side():
    scale, properties, access = kernel(start(), "scale"), cu.CUmemAllocationProp(), cu.CUmemAccessDesc()
    properties.type, properties.location = PINNED, location(DEVICE)
    access.location, access.flags = location(DEVICE), cu.CUmemAccess_flags(3)
    size = ok(cu.cuMemGetAllocationGranularity(properties, cu.CUmemAllocationGranularity_flags(0)))
    block, base = ok(cu.cuMemCreate(size, properties, 0)), int(ok(cu.cuMemAddressReserve(3 * size, 0, 0, 0)))
    for address in (base, base + size):
        ok(cu.cuMemMap(address, size, 0, block, 0))
    fails("INVALID_VALUE", cu.cuMemMap(base, size, 0, block, 0))
    ok(cu.cuMemRelease(block))
    fails("INVALID_VALUE", cu.cuMemsetD32(base, 7, 1))
    fails("INVALID_VALUE", cu.cuMemSetAccess(base, 3 * size, [access], 1))
    ok(cu.cuMemSetAccess(base, 2 * size, [access], 1))
    ok(cu.cuMemsetD32(base + size - 4, 7, 2))
    ok(launch(scale, 2, base))
    assert_equal(download(base + size - 4, 3), [7, 14, 0])
    fails("INVALID_VALUE", cu.cuMemAddressFree(base, 3 * size))
    ok(cu.cuMemUnmap(base, 2 * size))
    free, total = ok(cu.cuMemGetInfo())
    assert_equal(free, total)
    ok(cu.cuMemAddressFree(base, 3 * size))
    sticks("ILLEGAL_ADDRESS", launch(scale, 2, base))
