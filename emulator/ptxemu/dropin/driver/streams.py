"""Streams and events."""

import ctypes
from typing import Annotated

from ptxemu.dropin.driver.abi import (
    Needs,
    OptionalWord,
    Out,
    OutFloat,
    OutInt,
    OutWord,
    Signed,
    Unsigned,
    array_at,
    call,
)
from ptxemu.dropin.driver.state import CALLER, context_of, current, find, handle_of, system
from ptxemu.dropin.gpu.graphs import Graph, Node
from ptxemu.dropin.gpu.status import require
from ptxemu.dropin.gpu.streams import Capture, Event, Stream, Work

_NULL, _LEGACY, _PER_THREAD = range(3)  # the handles of the default streams
_LAST_CAPTURE_MODE = 2
_PLAIN_EDGE = ctypes.c_uint64()  # a CUgraphEdgeData of zeros
_PRIORITY = 8
# By CUstreamAttrID: the access policy window, how to synchronise, the priority, and memory domains and their map.
_ATTRIBUTE_BYTES = {1: 32, 3: 4, _PRIORITY: 4, 9: 2, 10: 4}


def find_stream(handle: int) -> Stream:
    if handle == _PER_THREAD or (handle == _NULL and CALLER.per_thread):
        return system().per_thread_stream
    return system().default_stream if handle in (_NULL, _LEGACY) else find(Stream, handle)


AnyStream = Annotated[Stream, find_stream]


@call("cuStreamCreateWithPriority")
def create_with_priority(result: OutWord, flags: Unsigned, priority: Signed) -> None:
    result.set(Stream(current(), flags, priority))


@call("cuStreamCreate")
def create(result: OutWord, flags: Unsigned) -> None:
    create_with_priority(result, flags, 0)


@call("cuStreamDestroy_v2", Needs.INIT)
def destroy(stream: Stream) -> None:
    stream.destroy()


@call("cuStreamSynchronize cuStreamQuery", Needs.INIT)
def synchronize(stream: AnyStream) -> None:
    context_of(stream).check()
    stream.refuse_capture()


@call("cuStreamGetFlags", Needs.INIT)
def get_flags(stream: AnyStream, flags: OutInt) -> None:
    flags.set(stream.flags)


@call("cuStreamGetPriority", Needs.INIT)
def get_priority(stream: AnyStream, priority: OutInt) -> None:
    priority.set(stream.priority)


@call("cuStreamGetId", Needs.INIT)
def get_id(stream: AnyStream, result: OutWord) -> None:
    result.set(stream.id)


@call("cuStreamGetDevice", Needs.INIT)
def get_device(stream: AnyStream, device: OutInt) -> None:
    device.set(context_of(stream).ordinal)


@call("cuStreamGetCtx", Needs.INIT)
def get_context(stream: AnyStream, context: OutWord) -> None:
    context.set(context_of(stream))


@call("cuStreamGetCtx_v2", Needs.INIT)
def get_contexts(stream: AnyStream, context: OptionalWord, green_context: OptionalWord) -> None:
    get_context(stream, context)
    green_context.set(None)


@call("cuStreamGetGreenCtx", Needs.INIT)
def get_green_context(stream: AnyStream, green_context: OutWord) -> None:
    green_context.set(None)


def _attribute_at(address: int, which: int) -> "ctypes.Array[ctypes.c_char]":
    require(which in _ATTRIBUTE_BYTES)
    return array_at(address, _ATTRIBUTE_BYTES[which], ctypes.c_char)


@call("cuStreamGetAttribute", Needs.INIT)
def get_attribute(stream: AnyStream, which: Unsigned, result: int) -> None:
    value = _attribute_at(result, which)
    unset = bytes(ctypes.c_int(stream.priority)) if which == _PRIORITY else bytes(len(value))
    value.raw = stream.attributes.get(which, unset)


@call("cuStreamSetAttribute", Needs.INIT)
def set_attribute(stream: AnyStream, which: Unsigned, value: int) -> None:
    stream.attributes[which] = _attribute_at(value, which).raw


@call("cuStreamCopyAttributes", Needs.INIT)
def copy_attributes(target: AnyStream, source: AnyStream) -> None:
    target.attributes = dict(source.attributes)


@call("cuStreamBeginCapture")
def begin_capture(stream: AnyStream) -> None:
    stream.begin_capture()


@call("cuStreamBeginCapture_v2")
def begin_capture_in_mode(stream: AnyStream, mode: Unsigned) -> None:
    require(mode <= _LAST_CAPTURE_MODE)
    stream.begin_capture()


@call("cuThreadExchangeStreamCaptureMode", Needs.INIT)
def exchange_capture_mode(address: int) -> None:
    """Every capture is as lenient as the relaxed mode, so this is only remembered."""
    mode, thread = array_at(address, 1, ctypes.c_uint), system().thread
    require(mode[0] <= _LAST_CAPTURE_MODE)
    mode[0], thread.capture_mode = thread.capture_mode, mode[0]


@call("cuStreamIsCapturing")
def capture_status(stream: AnyStream, status: OutInt) -> None:
    status.set(0 if not stream.capture else 1 if stream.capture.valid else 2)


@call("cuStreamGetCaptureInfo")
def capture_info(stream: AnyStream, status: OutInt, identity: OptionalWord) -> None:
    capture_status(stream, status)
    identity.set(stream.capture.id if stream.capture else None)


@call("cuStreamGetCaptureInfo_v2")
def capture_info_v2(
    stream: AnyStream,
    status: OutInt,
    identity: OptionalWord,
    graph: OptionalWord,
    last: OptionalWord,
    count: OptionalWord,
) -> None:
    capture_info_v3(stream, status, identity, graph, last, Out(ctypes.c_uint64, 0, optional=True), count)


@call("cuStreamGetCaptureInfo_v3")
def capture_info_v3(
    stream: AnyStream,
    status: OutInt,
    identity: OptionalWord,
    graph: OptionalWord,
    last: OptionalWord,
    edges: OptionalWord,
    count: OptionalWord,
) -> None:
    capture_info(stream, status, identity)
    if stream.capture:
        captured = _graph_of(stream.capture)
        graph.set(captured)
        count.set(bool(captured.last))
        if captured.last:
            last.set(ctypes.addressof(captured.last_handle))
            edges.set(ctypes.addressof(_PLAIN_EDGE))


@call("cuStreamEndCapture")
def end_capture(stream: AnyStream, result: OutWord) -> None:
    result.set(None)
    capture = stream.capture
    stream.end_capture()
    result.set(_graph_of(capture) if capture else None)


class _Captured(Graph):
    """A capture's work as a chain, in the order in which it was submitted."""

    def __init__(self) -> None:
        super().__init__(system())
        self.last: list[Node] = []
        self.last_handle = ctypes.c_uint64()
        self._taken = 0

    def catch_up(self, capture: Capture) -> None:
        for work in capture.work[self._taken :]:
            self.last = [self.add(work, self.last)]
            self.last_handle.value = handle_of(self.last[0])
        self._taken = len(capture.work)


def _graph_of(capture: Capture) -> _Captured:
    if not isinstance(capture.graph, _Captured):
        capture.graph = _Captured()
    capture.graph.catch_up(capture)
    return capture.graph


def host_function(address: int, data: int) -> Work:
    require(address)
    return lambda: ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(data)


@call("cuLaunchHostFunc_v2")
def launch_host_function(stream: AnyStream, function: int, data: int) -> None:
    stream.submit(host_function(function, data))


@call("cuStreamAddCallback")
def add_callback(handle: int, callback: int, data: int) -> None:
    require(callback)
    find_stream(handle).refuse_capture()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(callback)(handle, 0, data)


@call("cuEventCreate")
def create_event(result: OutWord, flags: Unsigned) -> None:
    result.set(Event(current(), flags))


@call("cuEventDestroy_v2", Needs.INIT)
def destroy_event(event: Event) -> None:
    event.destroy()


@call("cuEventRecord cuEventRecordWithFlags")
def record(event: Event, stream: AnyStream) -> None:
    stream.record(event)


@call("cuEventSynchronize cuEventQuery", Needs.INIT)
def await_event(event: Event) -> None:
    """It has happened already."""
    context_of(event).check()
    event.refuse_capture()


@call("cuStreamWaitEvent")
def wait_for_event(stream: AnyStream, event: Event) -> None:
    stream.wait_for(event)


@call("cuEventElapsedTime_v2", Needs.INIT)
def elapsed(milliseconds: OutFloat, start: Event, end: Event) -> None:
    await_event(start)
    await_event(end)
    milliseconds.set(end.milliseconds_since(start))
