"""Modules, libraries and their variables."""

import ctypes
from pathlib import Path

from ptxemu.dropin.driver.abi import (
    Needs,
    OptionalWord,
    OutInt,
    OutWord,
    Text,
    Unsigned,
    array_at,
    call,
    write_text,
)
from ptxemu.dropin.driver.state import current, system
from ptxemu.dropin.gpu.binaries import image_at
from ptxemu.dropin.gpu.code import Code
from ptxemu.dropin.gpu.lifetime import Owned
from ptxemu.dropin.gpu.modules import Library, Module
from ptxemu.dropin.gpu.status import DriverError, Status, require

_WALL_TIME, _INFO_LOG, _ERROR_LOG = 2, 3, 5  # CUjit_option; the option after a log is its size
_EAGER_LOADING = 1


def _compile(image: bytes, count: int = 0, options: int = 0, values: int = 0) -> Code:
    """A refusal goes to the error log if the caller gave one, and is otherwise printed."""
    slots = array_at(values, count)
    places = {option: index for index, option in enumerate(array_at(options, count, ctypes.c_int))}

    def log(option: int, text: str) -> int:
        if option not in places or option + 1 not in places:
            return 0
        size = places[option + 1]
        slots[size] = write_text(slots[places[option]], slots[size] & 0xFFFFFFFF, text)
        return slots[size]

    if _WALL_TIME in places:
        slots[places[_WALL_TIME]] = 0
    log(_INFO_LOG, "")
    ordinal = current().ordinal if system().thread.contexts else 0
    try:
        code = Code(image, system().setup, ordinal)
    except DriverError as error:
        raise DriverError(error.status, "" if log(_ERROR_LOG, error.reason) else error.reason) from None
    log(_ERROR_LOG, "")
    return code


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        raise DriverError(Status.FILE_NOT_FOUND) from None


@call("cuModuleLoad")
def load_file(result: OutWord, path: Text) -> None:
    result.set(Module(current(), _compile(_read(path))))


@call("cuModuleLoadData cuModuleLoadFatBinary")
def load(result: OutWord, image: int) -> None:
    result.set(Module(current(), _compile(image_at(image))))


@call("cuModuleLoadDataEx")
def load_with_options(result: OutWord, image: int, count: Unsigned, options: int, values: int) -> None:
    result.set(Module(current(), _compile(image_at(image), count, options, values)))


@call("cuModuleUnload")
def unload(module: Module) -> None:
    module.destroy()


@call("cuModuleGetGlobal_v2")
def get_global(address: OptionalWord, size: OptionalWord, module: Module, name: Text) -> None:
    start, length = module.variable(name)
    address.set(start)
    size.set(length)


@call("cuModuleGetLoadingMode", Needs.INIT)
def loading_mode(mode: OutInt) -> None:
    mode.set(_EAGER_LOADING)


class Link(Owned):
    """Takes one PTX input, and gives its text back in place of a cubin."""

    def __init__(self) -> None:
        super().__init__(current())
        self.image: ctypes.Array[ctypes.c_char] | None = None

    def add(self, image: bytes) -> None:
        _compile(image)
        require(self.image is None, Status.NOT_SUPPORTED, "linking several inputs is not emulated")
        self.image = ctypes.create_string_buffer(image)


@call("cuLinkCreate_v2")
def create_link(count: Unsigned, options: int, values: int, result: OutWord) -> None:
    result.set(Link())


@call("cuLinkAddData_v2")
def link_data(link: Link, kind: Unsigned, image: int, size: int) -> None:
    link.add(bytes(array_at(image, size, ctypes.c_char)))


@call("cuLinkAddFile_v2")
def link_file(link: Link, kind: Unsigned, path: Text) -> None:
    link.add(_read(path))


@call("cuLinkComplete")
def complete_link(link: Link, image: OutWord, size: OptionalWord) -> None:
    if link.image is None:
        raise DriverError(Status.INVALID_VALUE, "there is nothing to link")
    image.set(ctypes.addressof(link.image))
    size.set(len(link.image))


@call("cuLinkDestroy")
def destroy_link(link: Link) -> None:
    link.destroy()


@call("cuLibraryLoadData", Needs.INIT)
def load_library(result: OutWord, image: int, options: int, values: int, count: Unsigned) -> None:
    result.set(Library(system(), _compile(image_at(image), count, options, values)))


@call("cuLibraryLoadFromFile", Needs.INIT)
def load_library_file(result: OutWord, path: Text, options: int, values: int, count: Unsigned) -> None:
    result.set(Library(system(), _compile(_read(path), count, options, values)))


@call("cuLibraryUnload", Needs.INIT)
def unload_library(library: Library) -> None:
    library.destroy()


@call("cuLibraryGetModule")
def library_module(result: OutWord, library: Library) -> None:
    result.set(library.module_in(current()))


@call("cuLibraryGetGlobal")
def library_global(address: OptionalWord, size: OptionalWord, library: Library, name: Text) -> None:
    get_global(address, size, library.module_in(current()), name)


@call("cuLibraryGetManaged")
def library_managed(address: OptionalWord, size: OptionalWord, library: Library, name: Text) -> None:
    require(any(variable.name == name for variable in library.code.managed), Status.NOT_FOUND)
    library_global(address, size, library, name)
