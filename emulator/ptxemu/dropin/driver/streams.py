"""Streams and events."""

import ctypes
from typing import Annotated

from ptxemu.dropin.driver.abi import OutFloat, OutInt, OutWord, Signed, Unsigned, call
from ptxemu.dropin.driver.state import current, find, system
from ptxemu.dropin.gpu.contexts import Context
from ptxemu.dropin.gpu.graphs import Graph
from ptxemu.dropin.gpu.status import require
from ptxemu.dropin.gpu.streams import Event, Stream, Work

_DEFAULT_STREAMS = (0, 1, 2)  # null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD


def find_stream(handle: int) -> Stream:
    return system().default_stream if handle in _DEFAULT_STREAMS else find(Stream, handle)


AnyStream = Annotated[Stream, find_stream]


@call("cuStreamCreateWithPriority")
def create_with_priority(result: OutWord, flags: Unsigned, priority: Signed) -> None:
    result.set(Stream(current(), flags, priority))


@call("cuStreamCreate")
def create(result: OutWord, flags: Unsigned) -> None:
    create_with_priority(result, flags, 0)


@call("cuStreamDestroy_v2")
def destroy(stream: Stream) -> None:
    stream.destroy()


@call("cuStreamSynchronize cuStreamQuery")
def synchronize(stream: AnyStream) -> None:
    stream.refuse_capture()


@call("cuStreamGetFlags")
def get_flags(stream: AnyStream, flags: OutInt) -> None:
    flags.set(stream.flags)


@call("cuStreamGetPriority")
def get_priority(stream: AnyStream, priority: OutInt) -> None:
    priority.set(stream.priority)


@call("cuStreamGetCtx")
def get_context(stream: AnyStream, context: OutWord) -> None:
    context.set(stream.owner if isinstance(stream.owner, Context) else current())


@call("cuStreamBeginCapture_v2")
def begin_capture(stream: AnyStream) -> None:
    stream.begin_capture()


@call("cuStreamIsCapturing")
def capture_status(stream: AnyStream, status: OutInt) -> None:
    status.set(0 if not stream.capture else 1 if stream.capture.valid else 2)


@call("cuStreamEndCapture")
def end_capture(stream: AnyStream, result: OutWord) -> None:
    result.set(None)
    result.set(Graph(system(), stream.end_capture()))


def host_function(address: int, data: int) -> Work:
    require(address)
    return lambda: ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(data)


@call("cuLaunchHostFunc")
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


@call("cuEventDestroy_v2")
def destroy_event(event: Event) -> None:
    event.destroy()


@call("cuEventRecord cuEventRecordWithFlags")
def record(event: Event, stream: AnyStream) -> None:
    stream.record(event)


@call("cuEventSynchronize cuEventQuery")
def await_event(event: Event) -> None:
    """It has happened already."""


@call("cuStreamWaitEvent")
def wait_for_event(stream: AnyStream, event: Event) -> None:
    stream.wait_for(event)


@call("cuEventElapsedTime_v2")
def elapsed(milliseconds: OutFloat, start: Event, end: Event) -> None:
    milliseconds.set(end.milliseconds_since(start))
