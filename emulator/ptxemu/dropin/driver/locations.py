"""How calls name a device or the host."""

import ctypes
from typing import Annotated

from ptxemu.dropin.driver.abi import array_at, fields
from ptxemu.dropin.driver.state import system
from ptxemu.dropin.gpu.locations import Location, checked


def location_in(word: int) -> Location:
    """A CUmemLocation fills one word, which is how it is passed by value."""
    return checked(system().setup, word & 0xFFFFFFFF, word >> 32)


LocationAt = Annotated[Location, lambda address: location_in(array_at(address, 1)[0])]


class Access(ctypes.Structure):
    _fields_ = fields(uint="place number flags")

    @property
    def location(self) -> Location:
        return checked(system().setup, self.place, self.number)
