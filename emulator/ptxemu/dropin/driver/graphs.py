"""Graphs."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

from ptxemu.dropin.driver import arrays, launches
from ptxemu.dropin.driver.abi import Needs, OutWord, array_at, call, fields, values_of
from ptxemu.dropin.driver.state import current, find, handle_of, system
from ptxemu.dropin.driver.streams import AnyStream, host_function
from ptxemu.dropin.gpu.graphs import Executable, Graph, Node
from ptxemu.dropin.gpu.launches import prepare
from ptxemu.dropin.gpu.modules import Function
from ptxemu.dropin.gpu.status import require
from ptxemu.dropin.gpu.streams import Work


class KernelParameters(ctypes.Structure):
    _fields_ = fields(uint64="function", uint=launches.GEOMETRY, uint64_1="pointers extra")


class KernelParametersV2(KernelParameters):
    _fields_ = fields(uint64="kernel")


class FillParameters(ctypes.Structure):
    _fields_ = fields(uint64="address pitch", uint="value element", size_t="width height")


class HostParameters(ctypes.Structure):
    _fields_ = fields(uint64="function data")


def _nodes_at(address: int, count: int) -> list[Node]:
    return [find(Node, handle) for handle in array_at(address, count)]


def _declare_node(
    kind: str, layout: Any, work_of: Callable[[Any], Work], version: str = "", since: int = 0
) -> None:
    def work_at(address: int) -> Work:
        return work_of(array_at(address, 1, layout)[0])

    @call(f"cuGraphAdd{kind}Node{version}", since=since)
    def add(result: OutWord, graph: Graph, after: int, count: int, parameters: int) -> None:
        result.set(graph.add(work_at(parameters), _nodes_at(after, count)))

    @call(f"cuGraph{kind}NodeSetParams{version}", since=since)
    def change(node: Node, parameters: int) -> None:
        node.work = work_at(parameters)

    @call(f"cuGraphExec{kind}NodeSetParams{version}", since=since)
    def change_instance(executable: Executable, node: int, parameters: int) -> None:
        require(node in executable.work)
        executable.work[node] = work_at(parameters)


def _launching(given: KernelParameters) -> Work:
    function = find(Function, given.function or getattr(given, "kernel", 0))
    parameters = launches.parameters_at(function.kernel, given.pointers, given.extra)
    return prepare(current(), function, launches.geometry_of(given), parameters)


def _filling(given: FillParameters) -> Work:
    return partial(system().memory.fill, **values_of(given))


_declare_node("Kernel", KernelParameters, _launching)
_declare_node("Kernel", KernelParametersV2, _launching, "_v2", since=12000)
_declare_node("Memcpy", arrays.Copy3D, arrays.copying)
_declare_node("Memset", FillParameters, _filling)
_declare_node("Host", HostParameters, lambda given: host_function(given.function, given.data))


@call("cuGraphCreate", Needs.INIT)
def create(result: OutWord) -> None:
    result.set(Graph(system()))


@call("cuGraphAddEmptyNode", Needs.INIT)
def add_empty(result: OutWord, graph: Graph, after: int, count: int) -> None:
    result.set(graph.add(lambda: None, _nodes_at(after, count)))


@call("cuGraphAddDependencies", Needs.INIT)
def add_dependencies(graph: Graph, earlier: int, later: int, count: int) -> None:
    for first, second in zip(_nodes_at(earlier, count), _nodes_at(later, count), strict=True):
        graph.add_dependency(first, second)


@call("cuGraphAddDependencies_v2", Needs.INIT, since=12030)
def add_dependencies_v2(graph: Graph, earlier: int, later: int, edges: int, count: int) -> None:
    add_dependencies(graph, earlier, later, count)


@call("cuGraphGetNodes", Needs.INIT)
def get_nodes(graph: Graph, results: int, count_at: int) -> None:
    count = array_at(count_at, 1)
    listed = graph.nodes[: count[0]] if results else graph.nodes
    if results:
        array_at(results, count[0])[:] = [handle_of(node) for node in listed] + [0] * (count[0] - len(listed))
    count[0] = len(listed)


@call("cuGraphInstantiate_v2 cuGraphInstantiateWithFlags")
def instantiate(result: OutWord, graph: Graph) -> None:
    result.set(Executable(graph))


@call("cuGraphLaunch")
def launch(executable: Executable, stream: AnyStream) -> None:
    executable.launch(current(), stream)


@call("cuGraphUpload")
def upload(executable: Executable, stream: AnyStream) -> None:
    """It is where it will run already."""


@call("cuGraphDestroy", Needs.INIT)
def destroy(graph: Graph) -> None:
    graph.destroy()


@call("cuGraphExecDestroy", Needs.INIT)
def destroy_executable(executable: Executable) -> None:
    executable.destroy()
