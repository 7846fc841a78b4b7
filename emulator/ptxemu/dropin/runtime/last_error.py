"""Each thread's last error, and the names of errors."""

import ctypes

from ptxemu.dropin.driver.abi import Needs, Unsigned, lasting_text
from ptxemu.dropin.runtime import errors
from ptxemu.dropin.runtime.calls import call
from ptxemu.dropin.runtime.state import THREAD


@call("cudaPeekAtLastError", Needs.NOTHING)
def peek() -> int:
    return THREAD.last_error


@call("cudaGetLastError", Needs.NOTHING)
def take() -> int:
    """A fault is cleared like any other error, but the next call that uses the device brings it back."""
    error, THREAD.last_error = THREAD.last_error, 0
    return error


@call("cudaGetErrorName", Needs.NOTHING)
def name(code: Unsigned) -> int:
    return ctypes.addressof(lasting_text(errors.name_of(code)))


@call("cudaGetErrorString", Needs.NOTHING)
def text(code: Unsigned) -> int:
    return ctypes.addressof(lasting_text(errors.text_of(code)))
