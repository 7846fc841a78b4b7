"""Streams and events. Work runs as it is submitted, which is one of the orders that a card may choose."""

import time
from collections.abc import Callable

from ptxemu.dropin.gpu.lifetime import Owned, Owner
from ptxemu.dropin.gpu.status import DriverError, Status, require

Work = Callable[[], object]
LEAST_PRIORITY, GREATEST_PRIORITY = 0, -5
_DISABLE_TIMING = 2


class Capture:
    """The work that streams have been given since one of them began to capture."""

    def __init__(self, origin: "Stream") -> None:
        self.origin, self.id = origin, next(origin.ids)
        self.work: list[Work] = []
        self.graph: Owned | None = None
        """Made when the program first asks for it, which may be before the capture ends."""
        self.active = True
        self.valid = True


class Stream(Owned):
    def __init__(self, owner: Owner, flags: int = 0, priority: int = 0, *, default: bool = False) -> None:
        require(flags <= 1)
        super().__init__(owner)
        self.flags, self.default = flags, default
        self.priority = min(max(priority, GREATEST_PRIORITY), LEAST_PRIORITY)
        self.attributes: dict[int, bytes] = {}
        """Hints that the program has set, and may ask for again."""
        self._joined: Capture | None = None

    @property
    def capture(self) -> Capture | None:
        return self._joined if self._joined and self._joined.active else None

    def submit(self, work: Work) -> None:
        if self.capture:
            require(self.capture.valid, Status.STREAM_CAPTURE_INVALIDATED)
            self.capture.work.append(work)
        else:
            work()

    def record(self, event: "Event") -> None:
        event.capture = self.capture
        self.submit(event.stamp)

    def wait_for(self, event: "Event") -> None:
        if event.capture and event.capture.active:
            self._joined = event.capture

    def begin_capture(self) -> None:
        require(not self.default, Status.STREAM_CAPTURE_UNSUPPORTED)
        require(not self.capture, Status.ILLEGAL_STATE)
        self._joined = Capture(self)

    def end_capture(self) -> list[Work]:
        capture = self.capture
        if not capture:
            raise DriverError(Status.ILLEGAL_STATE)
        require(capture.origin is self, Status.STREAM_CAPTURE_UNMATCHED)
        capture.active = False
        require(capture.valid, Status.STREAM_CAPTURE_INVALIDATED)
        return capture.work

    def refuse_capture(self) -> None:
        """Comes before what cannot be captured."""
        if self.capture:
            self.capture.valid = False
            raise DriverError(Status.STREAM_CAPTURE_UNSUPPORTED)


class Event(Owned):
    def __init__(self, owner: Owner, flags: int = 0) -> None:
        require(flags < 8)
        super().__init__(owner)
        self.capture: Capture | None = None
        self._timed = not flags & _DISABLE_TIMING
        self._time: float | None = None

    def stamp(self) -> None:
        if self._timed:
            self._time = time.perf_counter()

    def refuse_capture(self) -> None:
        """One that a capture has recorded stands for a place in the graph, and for no moment."""
        if self.capture and self.capture.active:
            self.capture.valid = False
            raise DriverError(Status.CAPTURED_EVENT)

    def milliseconds_since(self, start: "Event") -> float:
        if start._time is None or self._time is None:
            raise DriverError(Status.INVALID_HANDLE)
        return 1000 * (self._time - start._time)
