"""Streams and events. Most of their calls are the driver's."""

from ptxemu.dropin.runtime.calls import call
from ptxemu.dropin.runtime.state import cu


@call("cudaStreamCreate")
def create_stream(result: int) -> None:
    cu("cuStreamCreate", result, 0)


@call("cudaEventCreate")
def create_event(result: int) -> None:
    cu("cuEventCreate", result, 0)
