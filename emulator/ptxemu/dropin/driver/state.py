"""What the driver holds for the process: handles, contexts, and the device behind them."""

import itertools
import threading
from functools import cached_property
from typing import ClassVar, Self

from ptxemu import profiles
from ptxemu.dropin.driver import setup
from ptxemu.dropin.driver.status import DriverError, Status, require, warn
from ptxemu.errors import Error
from ptxemu.machine.device import Device


class Handle:
    """An object that the program knows by a number. No number is used twice, so a stale one is caught."""

    invalid: ClassVar[Status] = Status.INVALID_HANDLE
    _live: ClassVar[dict[int, "Handle"]] = {}
    _numbers = itertools.count(0x10000, 0x10)

    def __init__(self, owner: "Handle | None") -> None:
        self.number = next(self._numbers)
        self.owner = owner
        self.owned: dict[Handle, None] = {}
        self._live[self.number] = self
        if owner:
            owner.owned[self] = None

    @classmethod
    def find(cls, number: int) -> Self:
        found = cls._live.get(number)
        if not isinstance(found, cls):
            raise DriverError(cls.invalid)
        return found

    @property
    def alive(self) -> bool:
        return self.number in self._live

    def destroy(self) -> None:
        self.destroy_owned()
        del self._live[self.number]
        if self.owner:
            del self.owner.owned[self]

    def destroy_owned(self) -> None:
        for each in reversed(list(self.owned)):
            each.destroy()


class Context(Handle):
    invalid = Status.INVALID_CONTEXT

    def __init__(self, ordinal: int, flags: int = 0) -> None:
        super().__init__(None)
        self.ordinal, self.flags = ordinal, flags
        self.users = 1
        self.limits: dict[int, int] = {}

    def check(self) -> None:
        require(self.alive and self.users, Status.CONTEXT_IS_DESTROYED)
        DRIVER.check_device(self.ordinal)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.contexts: list[Context] = []


class Driver:
    def __init__(self) -> None:
        self.initialised = False
        self.library = 0
        """The address of the shim's path."""
        self.device = Device()
        """One serves every context, since addresses are unified."""
        self.faults: dict[int, Status] = {}
        """By ordinal. As on a card, only a new process gets past one."""
        self.thread = _Thread()

    @cached_property
    def setup(self) -> setup.Setup:
        try:
            return setup.from_environment()
        except Error as error:
            warn(f"{error}, so there is no device")
            return setup.Setup(setup.NEWEST_DRIVER, [], profiles.SM_86)

    @property
    def context(self) -> Context:
        require(self.thread.contexts, Status.INVALID_CONTEXT)
        return self.thread.contexts[-1]

    def check_device(self, ordinal: int) -> None:
        if ordinal in self.faults:
            raise DriverError(self.faults[ordinal])


DRIVER = Driver()
