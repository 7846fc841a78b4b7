"""What the library holds for the process: its one system, and the handles that the program has been given."""

from dataclasses import dataclass
from functools import cache
from weakref import WeakValueDictionary

from ptxemu import profiles
from ptxemu.dropin.gpu import setup
from ptxemu.dropin.gpu.contexts import Context, System
from ptxemu.dropin.gpu.lifetime import Kind, Owned, living
from ptxemu.dropin.gpu.status import Status, warn
from ptxemu.errors import Error


@dataclass
class _Shim:
    initialised: bool = False
    path_address: int = 0


SHIM = _Shim()
_handles: WeakValueDictionary[int, Owned] = WeakValueDictionary()


@cache
def system() -> System:
    """The environment is read by the first call that needs it."""
    try:
        return System(setup.from_environment())
    except Error as error:
        warn(f"{error}, so there is no device")
        return System(setup.Setup(driver=setup.NEWEST_DRIVER, cards=[], profile=profiles.SM_86))


def current() -> Context:
    return system().current


def handle_of(thing: Owned) -> int:
    """A handle is the object's id, so a stale one is caught."""
    _handles[thing.id] = thing
    return thing.id


def look_up(kind: type[Kind], handle: int) -> Kind | None:
    """For a handle that is an error only if it comes to be used."""
    found = _handles.get(handle)
    return found if isinstance(found, kind) else None


def find(kind: type[Kind], handle: int) -> Kind:
    return living(look_up(kind, handle), Status.INVALID_CONTEXT if kind is Context else Status.INVALID_HANDLE)
