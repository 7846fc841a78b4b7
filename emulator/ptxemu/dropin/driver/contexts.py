"""Contexts, and each thread's stack of them."""

from ptxemu import card
from ptxemu.dropin.driver.abi import (
    Needs,
    OptionalInt,
    OptionalWord,
    Ordinal,
    OutInt,
    OutWord,
    Unsigned,
    call,
)
from ptxemu.dropin.driver.state import DRIVER, Context
from ptxemu.dropin.driver.status import Status, require

_STACK_SIZE, _HEAP_SIZE = 0, 2
# By CUlimit: stack, printf buffer, heap, nesting of launches, pending launches, L2 fetch, persisting L2.
_DEFAULT_LIMITS = (1024, 1 << 20, 8 << 20, 2, 2048, 64, 0)
_API_VERSION = 3020
_primaries: dict[int, Context] = {}


@call("cuCtxCreate_v2", Needs.INIT)
def create(result: OutWord, flags: Unsigned, device: Ordinal) -> None:
    DRIVER.check_device(device)
    DRIVER.thread.contexts.append(Context(device, flags))
    result.set(DRIVER.context)


@call("cuCtxCreate_v3", Needs.INIT, since=11040)
def create_v3(result: OutWord, affinities: int, count: Unsigned, flags: Unsigned, device: Ordinal) -> None:
    require(not count, Status.NOT_SUPPORTED)
    create(result, flags, device)


@call("cuCtxCreate_v4", Needs.INIT, since=12050)
def create_v4(result: OutWord, options: int, flags: Unsigned, device: Ordinal) -> None:
    create(result, flags, device)


@call("cuCtxDestroy_v2", Needs.INIT)
def destroy(context: Context) -> None:
    require(context not in _primaries.values(), Status.INVALID_CONTEXT)
    if DRIVER.thread.contexts[-1:] == [context]:
        DRIVER.thread.contexts.pop()
    context.destroy()


def _primary(device: int) -> Context:
    if device not in _primaries:
        _primaries[device] = Context(device)
        _primaries[device].users = 0
    return _primaries[device]


@call("cuDevicePrimaryCtxRetain", Needs.INIT)
def retain_primary(result: OutWord, device: Ordinal) -> None:
    DRIVER.check_device(device)
    _primary(device).users += 1
    result.set(_primary(device))


@call("cuDevicePrimaryCtxRelease_v2", Needs.INIT)
def release_primary(device: Ordinal) -> None:
    context = _primary(device)
    require(context.users, Status.INVALID_CONTEXT)
    context.users -= 1
    if not context.users:
        reset_primary(device)


@call("cuDevicePrimaryCtxReset_v2", Needs.INIT)
def reset_primary(device: Ordinal) -> None:
    _primary(device).destroy_owned()
    _primary(device).limits.clear()


@call("cuDevicePrimaryCtxSetFlags_v2", Needs.INIT)
def set_primary_flags(device: Ordinal, flags: Unsigned) -> None:
    _primary(device).flags = flags


@call("cuDevicePrimaryCtxGetState", Needs.INIT)
def primary_state(device: Ordinal, flags: OutInt, active: OutInt) -> None:
    flags.set(_primary(device).flags)
    active.set(_primary(device).users > 0)


@call("cuCtxGetCurrent", Needs.INIT)
def get_current(result: OutWord) -> None:
    result.set(DRIVER.context if DRIVER.thread.contexts else None)


@call("cuCtxSetCurrent", Needs.INIT)
def set_current(handle: int) -> None:
    DRIVER.thread.contexts[-1:] = [Context.find(handle)] if handle else []


@call("cuCtxPushCurrent_v2", Needs.INIT)
def push(context: Context) -> None:
    DRIVER.thread.contexts.append(context)


@call("cuCtxPopCurrent_v2", Needs.INIT)
def pop(result: OptionalWord) -> None:
    result.set(DRIVER.context)
    DRIVER.thread.contexts.pop()


def _given_or_current(handle: int) -> Context:
    return Context.find(handle) if handle else DRIVER.context


@call("cuCtxGetDevice", Needs.INIT)
def current_device(device: OutInt) -> None:
    device.set(DRIVER.context.ordinal)


@call("cuCtxGetDevice_v2", Needs.INIT, since=13000)
def device_of(device: OutInt, context: int) -> None:
    device.set(_given_or_current(context).ordinal)


@call("cuCtxSynchronize")
def synchronize_current() -> None:
    """Work is done when it is submitted, so all that is left is the check for faults that every call gets."""


@call("cuCtxSynchronize_v2", Needs.INIT, since=13000)
def synchronize(context: int) -> None:
    _given_or_current(context).check()


@call("cuCtxGetApiVersion", Needs.INIT)
def api_version(context: int, version: OutInt) -> None:
    _given_or_current(context)
    version.set(_API_VERSION)


@call("cuCtxGetId", Needs.INIT, since=12000)
def identity(context: int, result: OutWord) -> None:
    result.set(_given_or_current(context))


@call("cuCtxGetFlags")
def get_flags(flags: OutInt) -> None:
    flags.set(DRIVER.context.flags)


@call("cuCtxGetLimit")
def get_limit(value: OutWord, limit: Unsigned) -> None:
    require(limit < len(_DEFAULT_LIMITS), Status.UNSUPPORTED_LIMIT)
    value.set(DRIVER.context.limits.get(limit, _DEFAULT_LIMITS[limit]))


@call("cuCtxSetLimit")
def set_limit(limit: Unsigned, value: int) -> None:
    require(limit < len(_DEFAULT_LIMITS), Status.UNSUPPORTED_LIMIT)
    if limit == _STACK_SIZE:
        require(value <= card.MAX_LOCAL)
        # Frames here are not the size that ptxas would make them, so the emulator's own room never shrinks.
        DRIVER.device.stack_size = max(DRIVER.device.stack_size, value + -value % 16)
    if limit == _HEAP_SIZE:
        DRIVER.device.heap_size = value
    DRIVER.context.limits[limit] = value


@call("cuCtxGetStreamPriorityRange")
def priority_range(least: OptionalInt, greatest: OptionalInt) -> None:
    least.set(0)
    greatest.set(-5)


@call("cuCtxSetCacheConfig cuCtxSetSharedMemConfig cuCtxResetPersistingL2Cache")
def hint() -> None:
    """No result depends on these."""
