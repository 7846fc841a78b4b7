"""Choosing a device, resetting it, and the versions."""

from ptxemu.dropin.driver.abi import Needs, Ordinal, OutInt, Unsigned
from ptxemu.dropin.driver.state import current, handle_of, system
from ptxemu.dropin.gpu.status import require
from ptxemu.dropin.runtime.calls import call
from ptxemu.dropin.runtime.state import THREAD, cu, current_ordinal, initialise, primary, use_device

_VERSIONS = {12: 12090, 13: 13050}
_ALL_FLAGS, _MAP_HOST = 0xFF, 8
_FLAGS_ARE_VALID = 1


@call("cudaRuntimeGetVersion", Needs.NOTHING)
def runtime_version(version: OutInt) -> None:
    version.set(_VERSIONS[THREAD.major])


@call("cudaGetDeviceCount", Needs.NOTHING)
def count(result: OutInt) -> None:
    result.set(0)  # many programs read it without looking at the status
    initialise()
    result.set(len(system().setup.cards))


@call("cudaGetDevice", Needs.INIT)
def get_device(result: OutInt) -> None:
    result.set(current_ordinal())


@call("cudaSetDevice", Needs.INIT)
def set_device(device: Ordinal) -> None:
    use_device(device)


@call("cudaInitDevice", Needs.INIT)
def initialise_device(device: Ordinal, device_flags: Unsigned, flags: Unsigned) -> None:
    context = primary(device)
    if flags & _FLAGS_ARE_VALID:
        context.flags = device_flags


@call("cudaSetDeviceFlags", Needs.INIT)
def set_flags(flags: Unsigned) -> None:
    require(flags <= _ALL_FLAGS)
    cu("cuDevicePrimaryCtxSetFlags_v2", current_ordinal(), flags)


@call("cudaGetDeviceFlags")
def get_flags(flags: OutInt) -> None:
    flags.set(current().flags | _MAP_HOST)


@call("cudaDeviceReset cudaThreadExit", Needs.INIT)
def reset() -> None:
    cu("cuDevicePrimaryCtxReset_v2", current_ordinal())


@call("cudaDeviceEnablePeerAccess")
def enable_peer_access(peer: Ordinal, flags: int) -> None:
    cu("cuCtxEnablePeerAccess", handle_of(primary(peer)), flags)


@call("cudaDeviceDisablePeerAccess")
def disable_peer_access(peer: Ordinal) -> None:
    cu("cuCtxDisablePeerAccess", handle_of(primary(peer)))


@call("cudaGetDriverEntryPointByVersion", Needs.INIT)
def driver_entry_point_of(symbol: int, result: int, version: int, flags: int, outcome: int) -> None:
    cu("cuGetProcAddress_v2", symbol, result, version, flags, outcome)


@call("cudaGetDriverEntryPoint", Needs.INIT)
def driver_entry_point(symbol: int, result: int, flags: int, outcome: int) -> None:
    version = min(_VERSIONS[THREAD.major], system().setup.version)
    driver_entry_point_of(symbol, result, version, flags, outcome)
