"""CUmemLocation: a device, or the host."""

from enum import IntEnum
from typing import NamedTuple

from ptxemu.dropin.gpu.setup import Setup
from ptxemu.dropin.gpu.status import Status, require

CPU, NO_DEVICE = -1, -2
"""What stands for the host and for nowhere, where a call has room for an ordinal only."""


class Place(IntEnum):
    NONE = 0
    DEVICE = 1
    HOST = 2
    HOST_NODE = 3
    NEAREST_HOST_NODE = 4


class Location(NamedTuple):
    place: Place
    id: int = 0

    @property
    def ordinal(self) -> int:
        return {Place.NONE: NO_DEVICE, Place.DEVICE: self.id}.get(self.place, CPU)


NOWHERE = Location(Place.NONE)


def checked(setup: Setup, place: int, number: int) -> Location:
    """The host is one NUMA node."""
    require(place in list(Place))
    if place == Place.DEVICE:
        require(0 <= number < len(setup.cards), Status.INVALID_DEVICE)
        return Location(Place.DEVICE, number)
    require(place != Place.HOST_NODE or number == 0)
    return Location(Place.HOST_NODE if place == Place.NEAREST_HOST_NODE else Place(place))


def of_ordinal(setup: Setup, ordinal: int) -> Location:
    return checked(setup, Place.HOST if ordinal == CPU else Place.DEVICE, ordinal)
