"""A bit-exact emulator of PTX on an sm_86 card. The names below are public; the modules are internal."""

from ptxemu.api import Module, launch, load
from ptxemu.errors import Error, Fault, Refused
from ptxemu.machine.images import Surface, Texture

__all__ = ["Error", "Fault", "Module", "Refused", "Surface", "Texture", "launch", "load"]
