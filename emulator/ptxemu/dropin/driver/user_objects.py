"""User objects. A destructor runs inside the call that gives up the last reference."""

from typing import Annotated

from ptxemu.dropin.driver.abi import Needs, OutWord, Unsigned, call
from ptxemu.dropin.driver.state import system
from ptxemu.dropin.driver.streams import host_function
from ptxemu.dropin.gpu.graphs import Graph
from ptxemu.dropin.gpu.status import require
from ptxemu.dropin.gpu.user_objects import UserObject

_NO_DESTRUCTOR_SYNC = 1  # CUuserObject_flags
_MOVE = 1  # CUuserObjectRetain_flags


def _count(word: int) -> int:
    count = word & 0xFFFFFFFF
    require(0 < count < 1 << 31)
    return count


Count = Annotated[int, _count]


@call("cuUserObjectCreate", Needs.INIT)
def create(result: OutWord, data: int, destructor: int, count: Count, flags: Unsigned) -> None:
    require(flags == _NO_DESTRUCTOR_SYNC)
    result.set(UserObject(system(), count, host_function(destructor, data)))


@call("cuUserObjectRetain", Needs.INIT)
def retain(thing: UserObject, count: Count) -> None:
    thing.references += count


@call("cuUserObjectRelease", Needs.INIT)
def release(thing: UserObject, count: Count) -> None:
    thing.release(count)


@call("cuGraphRetainUserObject", Needs.INIT)
def retain_in_graph(graph: Graph, thing: UserObject, count: Count, flags: Unsigned) -> None:
    require(flags == 0 or (flags == _MOVE and count <= thing.references))
    graph.hold(thing, count)
    if flags == _MOVE:
        thing.release(count)


@call("cuGraphReleaseUserObject", Needs.INIT)
def release_from_graph(graph: Graph, thing: UserObject, count: Count) -> None:
    graph.let_go(thing, count)
