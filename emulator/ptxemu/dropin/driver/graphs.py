"""Graphs, built node by node or captured from a stream."""

import ctypes
from collections.abc import Callable, Iterable
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ptxemu.dropin.driver import arrays, copies, launches
from ptxemu.dropin.driver.abi import Needs, OutInt, OutWord, array_at, call, fields
from ptxemu.dropin.driver.functions import Function
from ptxemu.dropin.driver.state import DRIVER, Handle
from ptxemu.dropin.driver.status import DriverError, Status, require
from ptxemu.dropin.driver.streams import DEFAULT_STREAM, AnyStream, Capture, Work, host_function


class KernelParameters(ctypes.Structure):
    _fields_ = fields(uint64="function", uint=launches.GEOMETRY, uint64_1="pointers extra")


class KernelParametersV2(KernelParameters):
    _fields_ = fields(uint64="kernel")


class FillParameters(ctypes.Structure):
    _fields_ = fields(uint64="address pitch", uint="value element", size_t="width height")


class HostParameters(ctypes.Structure):
    _fields_ = fields(uint64="function data")


class Graph(Handle):
    def __init__(self) -> None:
        super().__init__(None)
        self.nodes: list[Node] = []


class Node(Handle):
    def __init__(self, graph: Graph, work: Work, after: Iterable["Node"]) -> None:
        self.work, self.after = work, list(after)
        require(all(node.owner is graph for node in self.after))
        super().__init__(graph)
        graph.nodes.append(self)


class Executable(Handle):
    """A graph's work as it was when instantiated, in an order that its dependencies allow."""

    def __init__(self, graph: Graph) -> None:
        try:
            order = TopologicalSorter({node: node.after for node in graph.nodes}).static_order()
            self.work = {node.number: node.work for node in order}
        except CycleError:
            raise DriverError(Status.INVALID_VALUE, "the graph has a cycle") from None
        super().__init__(None)


def _nodes_at(address: int, count: int) -> list[Node]:
    return [Node.find(number) for number in array_at(address, count)]


def _declare_node(
    kind: str, layout: Any, work_of: Callable[[Any], Work], version: str = "", since: int = 0
) -> None:
    def work_at(address: int) -> Work:
        return work_of(array_at(address, 1, layout)[0])

    @call(f"cuGraphAdd{kind}Node{version}", since=since)
    def add(result: OutWord, graph: Graph, after: int, count: int, parameters: int) -> None:
        result.set(Node(graph, work_at(parameters), _nodes_at(after, count)))

    @call(f"cuGraph{kind}NodeSetParams{version}", since=since)
    def change(node: Node, parameters: int) -> None:
        node.work = work_at(parameters)

    @call(f"cuGraphExec{kind}NodeSetParams{version}", since=since)
    def change_instance(executable: Executable, node: int, parameters: int) -> None:
        require(node in executable.work)
        executable.work[node] = work_at(parameters)


def _launching(given: KernelParameters) -> Work:
    function = Function.find(given.function or getattr(given, "kernel", 0))
    return launches.prepare(function, launches.geometry_of(given), given.pointers, given.extra)


def _filling(given: FillParameters) -> Work:
    return partial(
        copies.fill, given.element, given.address, given.pitch, given.value, given.width, given.height
    )


_declare_node("Kernel", KernelParameters, _launching)
_declare_node("Kernel", KernelParametersV2, _launching, "_v2", since=12000)
_declare_node("Memcpy", arrays.Copy3D, arrays.copying)
_declare_node("Memset", FillParameters, _filling)
_declare_node("Host", HostParameters, lambda given: host_function(given.function, given.data))


@call("cuGraphCreate", Needs.INIT)
def create(result: OutWord) -> None:
    result.set(Graph())


@call("cuGraphAddEmptyNode", Needs.INIT)
def add_empty(result: OutWord, graph: Graph, after: int, count: int) -> None:
    result.set(Node(graph, lambda: None, _nodes_at(after, count)))


@call("cuGraphAddDependencies", Needs.INIT)
def add_dependencies(graph: Graph, earlier: int, later: int, count: int) -> None:
    for first, second in zip(_nodes_at(earlier, count), _nodes_at(later, count), strict=True):
        require(first.owner is graph and second.owner is graph)
        second.after.append(first)


@call("cuGraphAddDependencies_v2", Needs.INIT, since=12030)
def add_dependencies_v2(graph: Graph, earlier: int, later: int, edges: int, count: int) -> None:
    add_dependencies(graph, earlier, later, count)


@call("cuGraphGetNodes", Needs.INIT)
def get_nodes(graph: Graph, results: int, count_at: int) -> None:
    count = array_at(count_at, 1)
    listed = graph.nodes[: count[0]] if results else graph.nodes
    if results:
        array_at(results, count[0])[:] = [node.number for node in listed] + [0] * (count[0] - len(listed))
    count[0] = len(listed)


@call("cuGraphInstantiate_v2 cuGraphInstantiateWithFlags")
def instantiate(result: OutWord, graph: Graph) -> None:
    result.set(Executable(graph))


@call("cuGraphLaunch")
def launch(executable: Executable, stream: AnyStream) -> None:
    for work in list(executable.work.values()):
        if DRIVER.context.ordinal not in DRIVER.faults:
            stream.submit(work)


@call("cuGraphUpload")
def upload(executable: Executable, stream: AnyStream) -> None:
    """It is where it will run already."""


@call("cuGraphDestroy", Needs.INIT)
def destroy(graph: Graph) -> None:
    graph.destroy()


@call("cuGraphExecDestroy", Needs.INIT)
def destroy_executable(executable: Executable) -> None:
    executable.destroy()


@call("cuStreamBeginCapture_v2")
def begin_capture(stream: AnyStream) -> None:
    require(stream is not DEFAULT_STREAM, Status.STREAM_CAPTURE_UNSUPPORTED)
    require(not stream.capture, Status.ILLEGAL_STATE)
    stream.joined = Capture(stream)


@call("cuStreamIsCapturing")
def capture_status(stream: AnyStream, status: OutInt) -> None:
    status.set(0 if not stream.capture else 1 if stream.capture.valid else 2)


@call("cuStreamEndCapture")
def end_capture(stream: AnyStream, result: OutWord) -> None:
    """The nodes form one chain, in the order of their submission."""
    result.set(None)
    capture = stream.capture
    if not capture:
        raise DriverError(Status.ILLEGAL_STATE)
    require(capture.origin is stream, Status.STREAM_CAPTURE_UNMATCHED)
    capture.active = False
    require(capture.valid, Status.STREAM_CAPTURE_INVALIDATED)
    graph = Graph()
    for work in capture.work:
        Node(graph, work, graph.nodes[-1:])
    result.set(graph)
