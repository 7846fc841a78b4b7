"""Graphs, built node by node or captured from a stream."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from ptxemu.dropin.gpu.contexts import Context, System
from ptxemu.dropin.gpu.lifetime import Owned
from ptxemu.dropin.gpu.status import DriverError, Status, require
from ptxemu.dropin.gpu.streams import Stream, Work


class Node(Owned):
    def __init__(self, graph: "Graph", work: Work, after: list["Node"]) -> None:
        super().__init__(graph)
        self.work, self.after = work, after


class Graph(Owned):
    def __init__(self, system: System, chain: Iterable[Work] = ()) -> None:
        """Each piece of work in `chain`, such as a capture, becomes a node that follows the one before."""
        super().__init__(system)
        self.nodes: list[Node] = []
        for work in chain:
            self.add(work, self.nodes[-1:])

    def add(self, work: Work, after: list[Node]) -> Node:
        require(all(node.owner is self for node in after))
        self.nodes.append(Node(self, work, after))
        return self.nodes[-1]

    def add_dependency(self, earlier: Node, later: Node) -> None:
        require(earlier.owner is self and later.owner is self)
        later.after.append(earlier)


class Executable(Owned):
    """A graph's work as it was when instantiated, in an order that its dependencies allow."""

    def __init__(self, graph: Graph) -> None:
        try:
            order = TopologicalSorter({node: node.after for node in graph.nodes}).static_order()
            self.work = {node.id: node.work for node in order}
        except CycleError:
            raise DriverError(Status.INVALID_VALUE, "the graph has a cycle") from None
        super().__init__(graph.owner)

    def launch(self, context: Context, stream: Stream) -> None:
        for work in list(self.work.values()):
            if not context.faulted:
                stream.submit(work)
