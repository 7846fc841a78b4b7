"""Scenarios about the per-thread stream, capture, and what a stream says of itself."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

from cuda.bindings import driver as cu
from numpy.testing import assert_equal

from driver_support import download, fails, kernel, launch, ok, plain, scenario, start, upload

MODE = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
PER_THREAD = cu.CUstream(cu.CU_STREAM_PER_THREAD)


@scenario
def each_thread_captures_a_stream_of_its_own():
    start()
    context, data = ok(cu.cuCtxGetCurrent()), upload([0, 0, 0])
    fails("STREAM_CAPTURE_UNSUPPORTED", cu.cuStreamBeginCapture(0, MODE))
    ok(cu.cuStreamBeginCapture(PER_THREAD, MODE))
    ok(plain("cuMemsetD32Async_ptsz", data, 1, 1, 0))
    with ThreadPoolExecutor(1) as other:
        ok(other.submit(cu.cuCtxSetCurrent, context).result())
        ok(other.submit(plain, "cuMemsetD32Async_ptsz", data + 4, 2, 1, 0).result())
    graph = ok(cu.cuStreamEndCapture(PER_THREAD))
    assert_equal(download(data, 3), [0, 2, 0])
    ok(cu.cuGraphLaunch(ok(cu.cuGraphInstantiate(graph, 0)), PER_THREAD))
    assert_equal(download(data, 3), [1, 2, 0])


@scenario
def a_graph_allocates_and_frees_at_each_launch():
    scale, out, stream = kernel(start(), "scale"), upload([0]), ok(cu.cuStreamCreate(0))
    ok(cu.cuStreamBeginCapture(stream, MODE))
    scratch = ok(cu.cuMemAllocAsync(4, stream))
    ok(cu.cuMemcpyDtoDAsync(scratch, out, 4, stream))
    ok(launch(scale, 3, scratch, stream=stream))
    ok(cu.cuMemcpyDtoDAsync(out, scratch, 4, stream))
    fails("INVALID_VALUE", cu.cuMemFreeAsync(out, stream))
    ok(cu.cuMemFreeAsync(scratch, stream))
    executable = ok(cu.cuGraphInstantiate(ok(cu.cuStreamEndCapture(stream)), 0))
    ok(cu.cuMemsetD32(out, 1, 1))
    for expected in (3, 9):
        ok(cu.cuGraphLaunch(executable, stream))
        assert_equal(download(out, 1), [expected])
        fails("INVALID_VALUE", cu.cuMemsetD32(scratch, 0, 1))


@scenario
def a_capture_shows_its_graph_as_it_grows():
    start()
    data, stream, event = upload([0]), ok(cu.cuStreamCreate(0)), ok(cu.cuEventCreate(0))
    ok(cu.cuStreamBeginCapture(stream, MODE))
    ok(cu.cuMemsetD32Async(data, 1, 1, stream))
    status, _, graph, last, *_ = ok(cu.cuStreamGetCaptureInfo(stream))
    assert_equal(
        (int(status), [int(node) for node in last]), (1, [int(ok(cu.cuGraphGetNodes(graph, 1))[0][0])])
    )
    ok(cu.cuMemsetD32Async(data, 2, 1, stream))
    assert_equal(int(ok(cu.cuStreamEndCapture(stream))), int(graph))
    assert_equal(ok(cu.cuGraphGetNodes(graph))[1], 2)
    ok(cu.cuStreamBeginCapture(stream, MODE))
    ok(cu.cuEventRecord(event, stream))
    fails("CAPTURED_EVENT", cu.cuEventQuery(event))


@scenario
def a_user_object_lasts_as_long_as_what_was_made_from_its_graph():
    start()
    ended, thing = [], ctypes.c_uint64()
    destructor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(ended.append)
    fails("INVALID_VALUE", plain("cuUserObjectCreate", ctypes.byref(thing), 7, destructor, 0, 1))
    ok(plain("cuUserObjectCreate", ctypes.byref(thing), 7, destructor, 1, 1))
    graph, parent, empty = (ok(cu.cuGraphCreate(0)) for _ in range(3))
    ok(cu.cuUserObjectRetain(thing.value, 1))
    ok(cu.cuGraphRetainUserObject(graph, thing.value, 2, 1))
    fails("INVALID_VALUE", cu.cuUserObjectRelease(thing.value, 1))
    ok(cu.cuGraphReleaseUserObject(graph, thing.value, 1))
    clone = ok(cu.cuGraphClone(graph))
    ok(cu.cuGraphDestroy(graph))
    ok(cu.cuGraphAddChildGraphNode(parent, [], 0, clone))
    ok(cu.cuGraphDestroy(clone))
    executable, parameters = ctypes.c_uint64(), (ctypes.c_uint64 * 4)(0, 0, 9, 9)
    ok(plain("cuGraphInstantiateWithParams", ctypes.byref(executable), parent, parameters))
    ok(cu.cuGraphDestroy(parent))
    assert_equal((ended, parameters[2:]), ([], [0, 0]))
    ok(cu.cuGraphAddEmptyNode(empty, [], 0))
    ok(cu.cuGraphExecUpdate(executable.value, empty))
    ok(cu.cuGraphExecDestroy(executable.value))
    assert_equal(ended, [7])


@scenario
def a_stream_knows_its_context_without_a_current_one():
    start(devices="8.6; 8.6")
    ok(cu.cuCtxSetCurrent(context := ok(cu.cuDevicePrimaryCtxRetain(1))))
    stream, other = ok(cu.cuStreamCreate(0)), ok(cu.cuStreamCreate(0))
    ok(cu.cuCtxSetCurrent(0))
    found, green = ctypes.c_uint64(), ctypes.c_uint64(1)
    ok(plain("cuStreamGetCtx_v2", stream, ctypes.byref(found), ctypes.byref(green)))
    assert_equal((found.value, green.value, int(ok(cu.cuStreamGetDevice(stream)))), (int(context), 0, 1))
    policy = ctypes.c_int(3)
    ok(plain("cuStreamSetAttribute", stream, 3, ctypes.byref(policy)))
    ok(cu.cuStreamCopyAttributes(other, stream))
    ok(plain("cuStreamGetAttribute", other, 3, ctypes.byref(green)))
    assert_equal(green.value, 3)
    fails("INVALID_CONTEXT", cu.cuStreamSynchronize(0))
    ok(cu.cuStreamSynchronize(stream))
    ok(cu.cuStreamDestroy(stream))
