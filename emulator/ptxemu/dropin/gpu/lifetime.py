"""Ownership: destroying an object destroys all that it owns."""

import itertools
from collections.abc import Iterator
from typing import TypeVar

from ptxemu.dropin.gpu.status import DriverError, Status


class Owner:
    def __init__(self, ids: Iterator[int] | None = None) -> None:
        # No id is used twice, and none is small, since CUDA gives small handles meanings of their own.
        self.ids = ids or itertools.count(0x10000, 0x10)
        self.owned: dict[Owned, None] = {}

    def destroy_owned(self) -> None:
        for each in reversed(list(self.owned)):
            each.destroy()


class Owned(Owner):
    def __init__(self, owner: Owner) -> None:
        super().__init__(owner.ids)
        self.owner, self.id = owner, next(self.ids)
        owner.owned[self] = None

    @property
    def alive(self) -> bool:
        return self in self.owner.owned

    def within(self, kind: type["Kind"]) -> "Kind | None":
        """The nearest of this kind among its owner, its owner's owner and so on."""
        if isinstance(self.owner, kind):
            return self.owner
        return self.owner.within(kind) if isinstance(self.owner, Owned) else None

    def destroy(self) -> None:
        self.destroy_owned()
        del self.owner.owned[self]


Kind = TypeVar("Kind", bound=Owned)


def living(candidate: Kind | None, otherwise: Status = Status.INVALID_HANDLE) -> Kind:
    if candidate is None or not candidate.alive:
        raise DriverError(otherwise)
    return candidate
