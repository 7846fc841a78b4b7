"""Capturing a stream's work as a graph."""

import ctypes

from ptxemu.dropin.driver.abi import (
    Needs,
    OptionalWord,
    Out,
    OutInt,
    OutWord,
    Unsigned,
    array_at,
    call,
)
from ptxemu.dropin.driver.state import handle_of, system
from ptxemu.dropin.driver.streams import AnyStream
from ptxemu.dropin.gpu.graphs import Graph, Node
from ptxemu.dropin.gpu.status import require
from ptxemu.dropin.gpu.streams import Capture

_LAST_CAPTURE_MODE = 2
_PLAIN_EDGE = ctypes.c_uint64()  # a CUgraphEdgeData of zeros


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
