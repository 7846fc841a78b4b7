"""CUresult, as far as the stand-in returns it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from ptxemu.errors import Error


class Status(IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    DEINITIALIZED = 4
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    NO_BINARY_FOR_GPU = 209
    UNSUPPORTED_LIMIT = 215
    PEER_ACCESS_UNSUPPORTED = 217
    INVALID_PTX = 218
    UNSUPPORTED_PTX_VERSION = 222
    FILE_NOT_FOUND = 301
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_FOUND = 500
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    CONTEXT_IS_DESTROYED = 709
    ASSERT = 710
    HOST_MEMORY_ALREADY_REGISTERED = 712
    HOST_MEMORY_NOT_REGISTERED = 713
    HARDWARE_STACK_ERROR = 714
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILED = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_SUPPORTED = 801
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_INVALIDATED = 901
    STREAM_CAPTURE_UNMATCHED = 903
    UNKNOWN = 999


class DriverError(Exception):
    """Ends a call with this status. A reason is printed, since a status alone says little."""

    def __init__(self, status: Status, reason: str = "") -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


def warn(message: object) -> None:
    print(f"ptxemu: {message}", file=sys.stderr, flush=True)


def require(condition: object, status: Status = Status.INVALID_VALUE, reason: str = "") -> None:
    if not condition:
        raise DriverError(status, reason)


@contextmanager
def refused_as(status: Status, kind: type[Error] = Error) -> Iterator[None]:
    """Gives a status to the emulator's own errors."""
    try:
        yield
    except kind as error:
        raise DriverError(status, str(error)) from None
