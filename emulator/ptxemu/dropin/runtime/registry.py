"""The runtime knows a kernel or a variable by an address in the host. This finds what such an address stands for."""

import ctypes
from enum import IntEnum
from typing import NamedTuple

from ptxemu.dropin.driver.abi import array_at, fields, text_at
from ptxemu.dropin.driver.state import current, look_up
from ptxemu.dropin.gpu.modules import Function, Library
from ptxemu.dropin.runtime.binaries import Binary
from ptxemu.dropin.runtime.errors import Mistake


class _Subject(IntEnum):
    KERNEL = 0
    VARIABLE = 1
    MANAGED_VARIABLE = 2
    UNLOADING = 3


class _Note(ctypes.Structure):
    """`struct note` of libcudart.c."""

    _fields_ = fields(uint64="earlier subject binary host_address name")


class _Symbol(NamedTuple):
    binary: Binary
    name_address: int
    """The name is read on use, since a library that was closed before then has taken it away."""

    def locate(self, mistake: Mistake) -> tuple[Library, str]:
        name = text_at(self.name_address)
        library = self.binary.library_with(name)
        if library is None:
            raise mistake.error(f"{name} is not in the PTX for this device")
        return library, name


_binaries: dict[int, Binary] = {}
_kernels: dict[int, _Symbol] = {}
_variables: dict[int, _Symbol] = {}
_managed_pointers: dict[int, _Symbol] = {}
"""By the address of the pointer through which the host's code reaches the variable."""
_TABLES = {
    _Subject.KERNEL: _kernels,
    _Subject.VARIABLE: _variables,
    _Subject.MANAGED_VARIABLE: _managed_pointers,
}
_last_read: dict[int, int] = {}


def catch_up(library: int) -> int:
    """Reads the notes that a shim has taken since its last call, and returns the shim's major version."""
    major, latest = array_at(library, 2)
    notes, address = [], latest
    while address != _last_read.get(library, 0):
        notes.append(_Note.from_address(address))
        address = notes[-1].earlier
    _last_read[library] = latest
    for note in reversed(notes):
        if note.subject == _Subject.UNLOADING:
            _unload(note.binary)
        else:
            binary = _binaries.setdefault(note.binary, Binary(note.binary))
            _TABLES[note.subject][note.host_address] = _Symbol(binary, note.name)
    return major


def _unload(address: int) -> None:
    if binary := _binaries.pop(address, None):
        binary.unload()
        for table in _TABLES.values():
            for key in [key for key, symbol in table.items() if symbol.binary is binary]:
                del table[key]


def kernel_at(address: int) -> Function:
    """From the address of its stub, or from a handle."""
    if address in _kernels:
        library, name = _kernels[address].locate(Mistake.INVALID_DEVICE_FUNCTION)
        return library.function(name)
    function = look_up(Function, address)
    if function is None or not function.alive:
        raise Mistake.INVALID_DEVICE_FUNCTION.error()
    return function


def variable_at(address: int) -> tuple[int, int]:
    """Its device address and size."""
    Mistake.INVALID_SYMBOL.unless(address in _variables)
    return _place_of(_variables[address])


def place_managed_variables(binary_address: int) -> None:
    """Points the host's code at a binary's managed variables. It then names them by where they are."""
    for pointer, symbol in _managed_pointers.items():
        if symbol.binary is _binaries.get(binary_address):
            array_at(pointer, 1)[0] = address = _place_of(symbol)[0]
            _variables[address] = symbol


def _place_of(symbol: _Symbol) -> tuple[int, int]:
    library, name = symbol.locate(Mistake.INVALID_SYMBOL)
    return library.module_in(current()).variable(name)
