"""Streams and events. Work runs as it is submitted, which is one of the orders that a card may choose."""

import ctypes
import time
from collections.abc import Callable
from typing import Annotated

from ptxemu.dropin.driver import memory
from ptxemu.dropin.driver.abi import OutFloat, OutInt, OutWord, Signed, Unsigned, call
from ptxemu.dropin.driver.state import DRIVER, Handle
from ptxemu.dropin.driver.status import DriverError, Status, require

Work = Callable[[], object]
_DEFAULT_STREAMS = (0, 1, 2)  # null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD
_DISABLE_TIMING = 2


class Capture:
    """The work that streams have been given since one of them began to capture."""

    def __init__(self, origin: "Stream") -> None:
        self.origin = origin
        self.work: list[Work] = []
        self.active = True
        self.valid = True


class Stream(Handle):
    def __init__(self, owner: Handle | None, flags: int = 0, priority: int = 0) -> None:
        super().__init__(owner)
        self.flags, self.priority = flags, priority
        self.joined: Capture | None = None

    @property
    def capture(self) -> Capture | None:
        return self.joined if self.joined and self.joined.active else None

    def submit(self, work: Work) -> None:
        if self.capture:
            require(self.capture.valid, Status.STREAM_CAPTURE_INVALIDATED)
            self.capture.work.append(work)
        else:
            work()

    def refuse_capture(self) -> None:
        if self.capture:
            self.capture.valid = False
            raise DriverError(Status.STREAM_CAPTURE_UNSUPPORTED)


DEFAULT_STREAM = Stream(None)


def find_stream(handle: int) -> Stream:
    return DEFAULT_STREAM if handle in _DEFAULT_STREAMS else Stream.find(handle)


AnyStream = Annotated[Stream, find_stream]


@call("cuStreamCreateWithPriority")
def create_with_priority(result: OutWord, flags: Unsigned, priority: Signed) -> None:
    require(flags <= 1)
    result.set(Stream(DRIVER.context, flags, min(max(priority, -5), 0)))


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
    context.set(stream.owner or DRIVER.context)


@call("cuStreamAttachMemAsync")
def attach(stream: AnyStream, address: int, size: int) -> None:
    memory.host_address(address, size)


@call("cuMemAllocAsync")
def allocate(result: OutWord, size: int, stream: AnyStream) -> None:
    stream.refuse_capture()
    result.set(memory.Allocation("device", size).region.start if size else None)


@call("cuMemFreeAsync")
def free(address: int, stream: AnyStream) -> None:
    stream.refuse_capture()
    memory.free(address)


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


class Event(Handle):
    def __init__(self, flags: int) -> None:
        super().__init__(DRIVER.context)
        self.timed = not flags & _DISABLE_TIMING
        self.time: float | None = None
        self.capture: Capture | None = None

    def stamp(self) -> None:
        self.time = time.perf_counter()


@call("cuEventCreate")
def create_event(result: OutWord, flags: Unsigned) -> None:
    require(flags < 8)
    result.set(Event(flags))


@call("cuEventDestroy_v2")
def destroy_event(event: Event) -> None:
    event.destroy()


@call("cuEventRecord cuEventRecordWithFlags")
def record(event: Event, stream: AnyStream) -> None:
    event.capture = stream.capture
    stream.submit(event.stamp)


@call("cuEventSynchronize cuEventQuery")
def await_event(event: Event) -> None:
    """It has happened already."""


@call("cuStreamWaitEvent")
def wait_for_event(stream: AnyStream, event: Event) -> None:
    if event.capture and event.capture.active:
        stream.joined = event.capture


@call("cuEventElapsedTime_v2")
def elapsed(milliseconds: OutFloat, start: Event, end: Event) -> None:
    if start.time is None or end.time is None or not (start.timed and end.timed):
        raise DriverError(Status.INVALID_HANDLE)
    milliseconds.set(1000 * (end.time - start.time))
