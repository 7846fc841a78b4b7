"""Initialisation, versions, entry points and error names."""

import ctypes
from functools import cache

from ptxemu.dropin.driver.abi import (
    CALLS,
    Needs,
    OptionalInt,
    Out,
    OutInt,
    OutWord,
    Signed,
    Text,
    Unsigned,
    call,
    lasting_text,
    text_at,
    unversioned,
)
from ptxemu.dropin.driver.state import SHIM, system
from ptxemu.dropin.gpu.status import DriverError, Status, require

_FOUND, _NOT_FOUND, _VERSION_TOO_LOW = range(3)


@call("cuInit", Needs.NOTHING)
def initialise(flags: Unsigned) -> None:
    require(flags == 0)
    require(system().setup.cards, Status.NO_DEVICE)
    SHIM.initialised = True


@call("cuDriverGetVersion", Needs.NOTHING)
def driver_version(version: OutInt) -> None:
    version.set(system().setup.version)


@call("cuGetProcAddress", Needs.NOTHING)
def find_entry_point(symbol: Text, address: OutWord, version: Signed) -> None:
    outcome = _find(symbol, address, version)
    require(outcome == _FOUND, Status.NOT_FOUND)


@call("cuGetProcAddress_v2", Needs.NOTHING, since=12000)
def query_entry_point(
    symbol: Text, address: OutWord, version: Signed, flags: int, outcome: OptionalInt
) -> None:
    outcome.set(_find(symbol, address, version))


def _find(symbol: str, address: Out, version: int) -> int:
    variants = _variants().get(symbol, [])
    usable = [(since, name) for since, name in variants if since <= min(version, system().setup.version)]
    if not usable:
        address.set(None)
        return _VERSION_TOO_LOW if variants else _NOT_FOUND
    shim = _shim(text_at(SHIM.path_address))
    address.set(ctypes.cast(shim[max(usable)[1]], ctypes.c_void_p).value)
    return _FOUND


@cache
def _variants() -> dict[str, list[tuple[int, str]]]:
    variants: dict[str, list[tuple[int, str]]] = {}
    for name, declared in CALLS.items():
        variants.setdefault(unversioned(name), []).append((declared.since, name))
    return variants


_shim = cache(ctypes.CDLL)


@call("cuGetErrorName", Needs.NOTHING)
def error_name(code: Unsigned, name: OutWord) -> None:
    name.set(None)
    status = _status(code)
    name.set(ctypes.addressof(lasting_text(f"CUDA_ERROR_{status.name}" if status else "CUDA_SUCCESS")))


@call("cuGetErrorString", Needs.NOTHING)
def error_string(code: Unsigned, text: OutWord) -> None:
    text.set(None)
    status = _status(code)
    words = status.name.replace("_", " ").lower().replace("ptx", "PTX").replace("gpu", "GPU")
    text.set(ctypes.addressof(lasting_text(words if status else "no error")))


def _status(code: int) -> Status:
    require(code in list(Status))
    return Status(code)


@call("cuProfilerStart cuProfilerStop")
def profile() -> None:
    """As on a card with no profiler attached, nothing happens."""


@call("cuGetExportTable", Needs.NOTHING)
def export_table(table: OutWord) -> None:
    """NVIDIA's libraries ask for private tables of functions. They are undocumented, so there are none."""
    table.set(None)
    raise DriverError(Status.NOT_SUPPORTED)
