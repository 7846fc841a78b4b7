"""Programs on the real cuda-python, for `ptxemu exec`. Each runs in a fork of its own, since faults are sticky."""

import ctypes
import json
import sys
import threading

import numpy as np
from cuda.bindings import driver as cu
from numpy.testing import assert_array_equal, assert_equal

import driver_image_scenarios  # noqa: F401
import driver_loading_scenarios  # noqa: F401
import driver_memory_scenarios  # noqa: F401
import driver_stream_scenarios  # noqa: F401
from driver_support import (
    HEADER,
    SCALE,
    SCENARIOS,
    download,
    fails,
    kernel,
    launch,
    ok,
    run_forked,
    scenario,
    start,
    sticks,
    upload,
    words,
)


@scenario
def order_of_first_calls():
    fails("NOT_INITIALIZED", cu.cuDeviceGetCount())
    fails("INVALID_VALUE", cu.cuInit(1))
    ok(cu.cuInit(0))
    fails("INVALID_DEVICE", cu.cuDeviceGet(1))
    fails("INVALID_CONTEXT", cu.cuMemAlloc(4))
    assert_equal(ok(cu.cuGetErrorName(cu.CUresult(222))), b"CUDA_ERROR_UNSUPPORTED_PTX_VERSION")


@scenario
def the_device_is_an_emulated_3090():
    ok(cu.cuInit(0))
    assert b"RTX 3090 (emulated" in ok(cu.cuDeviceGetName(256, 0))
    assert ok(cu.cuDeviceGetName(16, 0)).startswith(b"emulated")
    expected = {
        "COMPUTE_CAPABILITY_MAJOR": 8,
        "COMPUTE_CAPABILITY_MINOR": 6,
        "MULTIPROCESSOR_COUNT": 82,
        "MAX_BLOCK_DIM_Z": 64,
        "WARP_SIZE": 32,
        "MAX_THREADS_PER_MULTIPROCESSOR": 1536,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 101376,
        "MAXIMUM_TEXTURE2D_LAYERED_LAYERS": 2048,
        "MAXIMUM_SURFACE2D_LAYERED_LAYERS": 2048,
        "COOPERATIVE_LAUNCH": 1,
        "CLUSTER_LAUNCH": 0,
    }
    for name, value in expected.items():
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        assert_equal(ok(cu.cuDeviceGetAttribute(attribute, 0)), value)


@scenario
def contexts_are_stacked_by_thread_and_own_their_memory():
    stop = kernel(start(), "stop")
    primary = ok(cu.cuCtxGetCurrent())
    inner = ok(cu.cuCtxCreate(*[None] * (cu.CUDA_VERSION >= 13000), 0, 0))
    fails("INVALID_HANDLE", launch(stop))
    pointer, elsewhere = upload([1]), []
    thread = threading.Thread(target=lambda: elsewhere.append(cu.cuMemAlloc(4)))
    thread.start()
    thread.join()
    fails("INVALID_CONTEXT", elsewhere[0])
    ok(cu.cuCtxDestroy(inner))
    assert_equal(int(ok(cu.cuCtxGetCurrent())), int(primary))
    fails("INVALID_VALUE", cu.cuMemFree(pointer))
    ok(cu.cuDevicePrimaryCtxRelease(0))
    fails("CONTEXT_IS_DESTROYED", cu.cuMemAlloc(4))


@scenario
def refused_modules_get_a_status_and_a_log():
    start()
    options = [cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER, cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    for image, status, logged in (
        (HEADER + ".entry k() { bogus; }", "INVALID_PTX", b"line 4"),
        (HEADER.replace("7.8", "99.0"), "UNSUPPORTED_PTX_VERSION", b".version 99.0"),
        (HEADER.replace("sm_86", "sm_90"), "INVALID_PTX", b"sm_90"),
        ("\x7fELF" + "\0" * 60, "INVALID_IMAGE", b"the cubin is damaged"),
        ("hello", "INVALID_IMAGE", b"not PTX"),
    ):
        log = bytearray(200)
        fails(status, cu.cuModuleLoadDataEx(image.encode(), 2, options, [log, len(log)]))
        assert logged in log, log
    log = bytearray(b"#" * 8)
    fails("INVALID_IMAGE", cu.cuModuleLoadDataEx(b"hello", 2, options, [log, 5]))
    assert_equal(bytes(log), b"this\0###")
    fails("FILE_NOT_FOUND", cu.cuModuleLoad(b"no-such-file.ptx"))
    ok(cu.cuCtxSynchronize())


@scenario
def parameters_are_passed_in_every_style():
    scale, data = kernel(start(), "scale"), upload([1, 2])
    ok(launch(scale, 2, data, threads=2))
    packed, size = np.array([3, data], np.uint64), np.array([16], np.uint64)
    extra = np.array([1, packed.ctypes.data, 2, size.ctypes.data, 0], np.uint64)
    ok(cu.cuLaunchKernel(scale, 1, 1, 1, 2, 1, 1, 0, 0, 0, extra.ctypes.data))
    ok(cu.cuLaunchKernelEx(configuration(1, 2), scale, words(5, data), 0))
    assert_equal(download(data, 2), [30, 60])
    size[0] = 12
    fails("INVALID_VALUE", cu.cuLaunchKernel(scale, 1, 1, 1, 2, 1, 1, 0, 0, 0, extra.ctypes.data))
    fails("INVALID_VALUE", launch(scale))
    fails("INVALID_VALUE", launch(scale, 2, data, threads=1025))
    ok(cu.cuCtxSynchronize())


def configuration(blocks, threads):
    made = cu.CUlaunchConfig()
    made.gridDimX, made.gridDimY, made.gridDimZ = blocks, 1, 1
    made.blockDimX, made.blockDimY, made.blockDimZ = threads, 1, 1
    return made


@scenario
def variables_are_read_and_written():
    module, data = start(), upload([1, 2])
    calls, size = ok(cu.cuModuleGetGlobal(module, b"calls"))
    ok(cu.cuMemsetD32(ok(cu.cuModuleGetGlobal(module, b"bias"))[0], 100, 1))
    ok(launch(scale := kernel(module, "scale"), 2, data, threads=2))
    assert_equal((download(data, 2), download(calls, 1), size), ([102, 104], [7], 4))
    fails("NOT_FOUND", cu.cuModuleGetGlobal(module, b"absent"))
    fails("NOT_FOUND", cu.cuModuleGetFunction(module, b"absent"))
    ok(cu.cuModuleUnload(module))
    fails("INVALID_HANDLE", launch(scale, 2, data))


@scenario
def a_library_is_loaded_before_any_context():
    ok(cu.cuInit(0))
    library = ok(cu.cuLibraryLoadData((HEADER + SCALE).encode(), [], [], 0, [], [], 0))
    scale = ok(cu.cuLibraryGetKernel(library, b"scale"))
    start()
    data = upload([1])
    ok(launch(scale, 2, data))
    ok(launch(ok(cu.cuKernelGetFunction(scale)), 3, data))
    assert_equal(download(data, 1), [6])
    assert_equal(download(ok(cu.cuLibraryGetGlobal(library, b"calls"))[0], 1), [7])
    assert_equal(ok(cu.cuKernelGetParamInfo(scale, 1)), [8, 8])
    assert_equal(ok(cu.cuLibraryGetKernelCount(library)), 4)
    ok(cu.cuLibraryUnload(library))


@scenario
def an_overrun_is_sticky():
    sticks("ILLEGAL_ADDRESS", launch(kernel(start(), "scale"), 2, upload([1]), threads=2))


@scenario
def a_misaligned_address_is_sticky():
    sticks("MISALIGNED_ADDRESS", launch(kernel(start(), "scale"), 2, upload([1, 2]) + 1))


@scenario
def a_trap_is_sticky():
    sticks("LAUNCH_FAILED", launch(kernel(start(), "stop")))


@scenario
def host_and_managed_memory_are_shared_with_kernels():
    scale, own = kernel(start(), "scale"), np.zeros(1, np.uint32)
    ok(cu.cuMemHostRegister(own.ctypes.data, 4, 0))
    fails("HOST_MEMORY_ALREADY_REGISTERED", cu.cuMemHostRegister(own.ctypes.data, 4, 0))
    pinned, managed = ok(cu.cuMemHostAlloc(4, 2)), int(ok(cu.cuMemAllocManaged(4, 1)))
    for address in (own.ctypes.data, pinned, managed):
        cell = ctypes.c_uint32.from_address(address)
        cell.value = 7
        ok(launch(scale, 3, ok(cu.cuMemHostGetDevicePointer(address, 0))))
        ok(cu.cuCtxSynchronize())
        assert_equal(cell.value, 21)
    memory_type = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
    assert_equal([ok(cu.cuPointerGetAttribute(memory_type, at)) for at in (pinned, managed)], [1, 2])
    fails("INVALID_VALUE", cu.cuMemFree(pinned))
    ok(cu.cuMemFreeHost(pinned))
    ok(cu.cuMemHostUnregister(own.ctypes.data))
    fails("HOST_MEMORY_NOT_REGISTERED", cu.cuMemHostUnregister(own.ctypes.data))


@scenario
def copies_and_fills_stay_in_bounds():
    start()
    data = upload([0] * 6)
    ok(cu.cuMemsetD2D32(data, 12, 9, 2, 2))
    ok(cu.cuMemsetD16(data + 2, 1, 1))
    ok(cu.cuMemsetD8Async(data + 8, 2, 1, 0))
    ok(cu.cuMemcpyDtoD(data + 20, data + 8, 4))
    assert_equal(download(data, 6), [0x10009, 9, 2, 9, 9, 2])
    fails("INVALID_VALUE", cu.cuMemsetD32(data, 0, 7))
    fails("INVALID_VALUE", cu.cuMemsetD32(data + 2, 0, 1))
    fails("INVALID_VALUE", cu.cuMemcpyHtoD(data + 1, bytes(24), 24))
    fails("INVALID_VALUE", cu.cuMemAlloc(0))
    fails("OUT_OF_MEMORY", cu.cuMemAlloc(25 << 30))
    free, total = ok(cu.cuMemGetInfo())
    assert_equal(total - free, 24)
    ok(cu.cuMemFree(data))
    fails("INVALID_VALUE", cu.cuMemFree(data))


@scenario
def a_box_is_copied_through_pitched_memory():
    start()
    source, target = np.arange(60, dtype=np.uint8).reshape(3, 4, 5), np.zeros((2, 3), np.uint8)
    data, pitch = ok(cu.cuMemAllocPitch(3, 4, 4))
    there, back = cu.CUDA_MEMCPY3D(), cu.CUDA_MEMCPY2D()
    there.srcMemoryType = back.dstMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_HOST
    there.dstMemoryType = back.srcMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
    there.srcHost, there.srcPitch, there.srcHeight = source.ctypes.data, 5, 4
    there.srcXInBytes, there.srcY, there.srcZ = 2, 1, 1
    there.dstDevice, there.dstPitch, there.dstHeight = data, pitch, 2
    there.WidthInBytes, there.Height, there.Depth = 3, 2, 2
    ok(cu.cuMemcpy3D(there))
    back.srcDevice, back.srcPitch, back.srcY, back.dstHost, back.dstPitch = (
        data,
        pitch,
        2,
        target.ctypes.data,
        3,
    )
    back.WidthInBytes, back.Height = 3, 2
    ok(cu.cuMemcpy2D(back))
    assert_array_equal(target, source[2, 1:3, 2:])
    back.srcY = 3
    fails("INVALID_VALUE", cu.cuMemcpy2D(back))


@scenario
def events_time_a_stream():
    scale, data, stream = kernel(start(), "scale"), upload([1]), ok(cu.cuStreamCreate(1))
    before, after, untimed = (ok(cu.cuEventCreate(flags)) for flags in (0, 0, 2))
    ok(cu.cuEventRecord(before, stream))
    fails("INVALID_HANDLE", cu.cuEventElapsedTime(before, after))
    ok(launch(scale, 2, data, stream=stream))
    for event in (after, untimed):
        ok(cu.cuEventRecord(event, stream))
    assert ok(cu.cuEventElapsedTime(before, after)) > 0
    fails("INVALID_HANDLE", cu.cuEventElapsedTime(before, untimed))
    ok(cu.cuStreamDestroy(stream))
    fails("INVALID_HANDLE", cu.cuStreamSynchronize(stream))


@scenario
def a_captured_graph_runs_only_when_launched():
    scale, data = kernel(start(), "scale"), upload([1])
    stream, forked, event = ok(cu.cuStreamCreate(0)), ok(cu.cuStreamCreate(0)), ok(cu.cuEventCreate(0))
    mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    ok(cu.cuStreamBeginCapture(stream, mode))
    ok(launch(scale, 2, data, stream=stream))
    ok(cu.cuEventRecord(event, stream))
    ok(cu.cuStreamWaitEvent(forked, event, 0))
    ok(launch(scale, 3, data, stream=forked))
    ok(cu.cuEventRecord(event, forked))
    ok(cu.cuStreamWaitEvent(stream, event, 0))
    executable = ok(cu.cuGraphInstantiate(ok(cu.cuStreamEndCapture(stream)), 0))
    for expected in (1, 6, 36):
        assert_equal(download(data, 1), [expected])
        ok(cu.cuGraphLaunch(executable, stream))
    ok(cu.cuStreamBeginCapture(stream, mode))
    fails("STREAM_CAPTURE_UNSUPPORTED", cu.cuStreamSynchronize(stream))
    fails("STREAM_CAPTURE_INVALIDATED", cu.cuStreamEndCapture(stream))


@scenario
def graph_nodes_follow_their_dependencies():
    scale, data, graph = kernel(start(), "scale"), upload([1]), ok(cu.cuGraphCreate(0))
    run, fill = cu.CUDA_KERNEL_NODE_PARAMS(), cu.CUDA_MEMSET_NODE_PARAMS()
    run.gridDimX = run.gridDimY = run.gridDimZ = run.blockDimX = run.blockDimY = run.blockDimZ = 1
    run.func, run.kernelParams = scale, words(2, data)
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = data, 10, 4, 1, 1
    second = ok(cu.cuGraphAddKernelNode(graph, None, 0, run))
    first = ok(cu.cuGraphAddMemsetNode(graph, None, 0, fill, ok(cu.cuCtxGetCurrent())))
    ok(cu.cuGraphAddDependencies(graph, [first], [second], *[None] * (cu.CUDA_VERSION >= 13000), 1))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    run.kernelParams = words(7, data)
    ok(cu.cuGraphExecKernelNodeSetParams(executable, second, run))
    ok(cu.cuGraphDestroy(graph))
    ok(cu.cuGraphLaunch(executable, 0))
    assert_equal(download(data, 1), [70])


@scenario
def attributes_and_occupancy_follow_the_kernel():
    module = start()
    small, scale, names = kernel(module, "small"), kernel(module, "scale"), cu.CUfunction_attribute
    assert_equal(ok(cu.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, small)), 128)
    assert_equal(ok(cu.cuFuncGetAttribute(names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, small)), 1024)
    assert_equal(ok(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(small, 128, 0)), 12)
    assert_equal(ok(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(small, 128, 30 << 10)), 3)
    assert_equal(ok(cu.cuOccupancyMaxPotentialBlockSize(scale, 0, 0, 0)), [164, 768])
    fails("INVALID_VALUE", launch(small, shared=48 << 10))
    dynamic = names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    fails("INVALID_VALUE", cu.cuFuncSetAttribute(small, dynamic, 99 << 10))
    ok(cu.cuFuncSetAttribute(small, dynamic, 98 << 10))
    ok(launch(small, shared=98 << 10))
    ok(cu.cuCtxSynchronize())


@scenario
def a_cooperative_grid_meets_in_its_workspace():
    meet, out = kernel(start(), "workspace"), upload([0])
    ok(cu.cuLaunchCooperativeKernel(meet, 5, 1, 1, 1, 1, 1, 0, 0, words(out)))
    attribute, configured = cu.CUlaunchAttribute(), configuration(3, 1)
    attribute.id, attribute.value.cooperative = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1
    configured.attrs, configured.numAttrs = [attribute], 1
    ok(cu.cuLaunchKernelEx(configured, meet, words(out), 0))
    assert_equal(download(out, 1), [5 * 5 + 3 * 3])
    too_many = cu.cuLaunchCooperativeKernel(meet, 83, 1, 1, 1024, 1, 1, 0, 0, words(out))
    fails("COOPERATIVE_LAUNCH_TOO_LARGE", too_many)


if __name__ == "__main__":
    import ptxemu.dropin.driver  # noqa: F401  once, and not in every fork

    json.dump({name: run_forked(function) for name, function in SCENARIOS.items()}, sys.stdout)
