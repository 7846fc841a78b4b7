"""Events."""

from ptxemu.dropin.driver.abi import (
    Needs,
    OutFloat,
    OutWord,
    Unsigned,
    call,
)
from ptxemu.dropin.driver.state import context_of, current
from ptxemu.dropin.driver.streams import AnyStream
from ptxemu.dropin.gpu.streams import Event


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
