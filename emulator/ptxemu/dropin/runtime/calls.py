"""How a call of the runtime reaches its function, and how its status becomes the thread's last error."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from ptxemu.dropin.driver.abi import ARGUMENTS, Needs, invoke, status_of
from ptxemu.dropin.driver.names import PER_THREAD, not_implemented
from ptxemu.dropin.driver.state import CALLER
from ptxemu.dropin.driver.streams import AnyStream
from ptxemu.dropin.gpu.modules import Function
from ptxemu.dropin.gpu.status import Status
from ptxemu.dropin.runtime import registry
from ptxemu.dropin.runtime.names import NAMES
from ptxemu.dropin.runtime.state import THREAD, initialise, ready_context, stream_of

MAJORS = (12, 13)
_READERS = {Function: registry.kernel_at, AnyStream: stream_of}
_WRITTEN_IN_C = ("cudaCreateChannelDesc", "cudaMalloc3D", "cudaMallocMipmappedArray", "cudaMemset3D")
"""How the names start that libcudart.c defines by itself."""


class Call(NamedTuple):
    function: Callable[..., int | None]
    """A number that it returns is given to the caller in place of a status."""
    needs: Needs


CALLS: dict[int, dict[str, Call]] = {major: {} for major in MAJORS}
Declared = TypeVar("Declared", bound=Callable[..., int | None])


def call(
    names: str, needs: Needs = Needs.CONTEXT, majors: Iterable[int] = MAJORS
) -> Callable[[Declared], Declared]:
    """As `abi.call`. A `Function` may also be given as the address of its stub in the host's code."""

    def declare(function: Declared) -> Declared:
        for major in majors:
            CALLS[major] |= dict.fromkeys(names.split(), Call(function, needs))
        return function

    return declare


def exports(major: int) -> set[str]:
    """What a shim forwards as it comes."""
    listed = {
        f"cuda{name}{suffix}"
        for (majors, twin), names in NAMES.items()
        if major in majors
        for name in names.split()
        for suffix in ("", twin)
    }
    forwarded = {name for name in listed if not name.startswith(_WRITTEN_IN_C)}
    return forwarded | {"__cudaInitModule", "__cudaLaunchKernel", "__cudaLaunchKernel_ptsz"}


def entry(symbol: bytes, arguments: bytes) -> int:
    """What the shim calls."""
    name, results = os.fsdecode(symbol), []
    status = status_of(name, lambda: results.append(_dispatch(name, arguments)))
    if status not in (Status.SUCCESS, Status.NOT_READY):
        THREAD.last_error = status
    return status or results[0] or Status.SUCCESS


def _dispatch(name: str, arguments: bytes) -> int | None:
    *words, _, _, library = ARGUMENTS.unpack(arguments)
    THREAD.major = registry.catch_up(library)
    CALLER.per_thread = name.endswith(PER_THREAD)
    name = name.rpartition("_")[0] if CALLER.per_thread else name
    function, needs = CALLS[THREAD.major].get(name, (not_implemented, Needs.NOTHING))
    if needs >= Needs.INIT:
        initialise()
    if needs is Needs.CONTEXT:
        ready_context().check()
    return invoke(function, words, instead=_READERS)
