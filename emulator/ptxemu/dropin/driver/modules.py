"""Modules, libraries and their variables."""

import ctypes
import re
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
from ptxemu.dropin.driver.state import DRIVER, Context, Handle
from ptxemu.dropin.driver.status import DriverError, Status, require
from ptxemu.errors import Refused
from ptxemu.machine.device import Instance
from ptxemu.program import data
from ptxemu.program.kernel import kernel_of
from ptxemu.program.module import Program, program_of
from ptxemu.syntax.tokens import source_text

_WALL_TIME, _INFO_LOG, _ERROR_LOG = 2, 3, 5  # CUjit_option; the option after a log is its size
_HEADER = re.compile(r"\.version\s+(\d{1,3})\.(\d)\s+\.target\s[^\n]*?_(\d+)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_EAGER_LOADING = 1


class Code:
    """A module's text, checked as the JIT of this driver and device would."""

    def __init__(self, image: bytes, capability: tuple[int, int]) -> None:
        try:
            text = source_text(image)
        except Refused as refusal:
            raise DriverError(Status.NO_BINARY_FOR_GPU, str(refusal)) from None
        require(".version" in text, Status.INVALID_IMAGE, "this is not PTX: it has no .version")
        header = _HEADER.search(_COMMENT.sub(" ", text))
        major, minor, self.target = map(int, header.groups()) if header else (0, 0, 0)
        newest = DRIVER.setup.newest_ptx
        require(
            (major, minor) <= newest,
            Status.UNSUPPORTED_PTX_VERSION,
            f"unsupported .version {major}.{minor}: this driver takes up to {newest[0]}.{newest[1]}",
        )
        self.architecture = 10 * capability[0] + capability[1]
        require(
            self.target <= self.architecture,
            Status.INVALID_PTX,
            f".target sm_{self.target} is newer than this device, which is sm_{self.architecture}",
        )
        try:
            self.program: Program = program_of(text, DRIVER.setup.profile)
            self.kernels = {name: kernel_of(self.program, name) for name in self.program.kernels}
        except Refused as refusal:
            raise DriverError(Status.INVALID_PTX, str(refusal)) from None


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
    ordinal = DRIVER.context.ordinal if DRIVER.thread.contexts else 0
    try:
        code = Code(image, DRIVER.setup.cards[ordinal].capability)
    except DriverError as error:
        raise DriverError(error.status, "" if log(_ERROR_LOG, error.reason) else error.reason) from None
    log(_ERROR_LOG, "")
    return code


def _image_at(address: int) -> bytes:
    require(address)
    return ctypes.string_at(address)  # a binary is cut at its first NUL, which comes after its magic number


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        raise DriverError(Status.FILE_NOT_FOUND) from None


class Module(Handle):
    def __init__(self, code: Code) -> None:
        self.code = code
        self.instance = Instance(code.program, DRIVER.device)
        self.children: dict[str, Handle] = {}
        """Its functions and references, so that a name always gives the same handle."""
        self._constants: dict[str, int] = {}
        super().__init__(DRIVER.context)

    def variable(self, name: str) -> tuple[int, int]:
        """Its device address and size."""
        found = next((each for each in self.code.program.variables if each.name == name), None)
        if found is None:
            raise DriverError(Status.NOT_FOUND)
        size = data.size_of(found)
        if found.space == "global":
            return self.instance.globals[found].start, size
        if name not in self._constants:
            at = self.instance.host_address(found)
            self._constants[name] = DRIVER.device.memory.map(f"the constant {name}", at, size).start
        return self._constants[name], size

    def destroy(self) -> None:
        super().destroy()
        self.instance.unload()
        for start in self._constants.values():
            DRIVER.device.memory.free(start)


class Library(Handle):
    """Code that belongs to no context, and becomes a module in each one that uses it."""

    def __init__(self, code: Code) -> None:
        super().__init__(None)
        self.code = code
        self.children: dict[str, Handle] = {}
        self._modules: dict[Context, Module] = {}

    @property
    def module(self) -> Module:
        context = DRIVER.context
        if context not in self._modules or not self._modules[context].alive:
            self._modules[context] = Module(self.code)
        return self._modules[context]

    def destroy(self) -> None:
        super().destroy()
        for module in self._modules.values():
            if module.alive:
                module.destroy()


@call("cuModuleLoad")
def load_file(result: OutWord, path: Text) -> None:
    result.set(Module(_compile(_read(path))))


@call("cuModuleLoadData cuModuleLoadFatBinary")
def load(result: OutWord, image: int) -> None:
    result.set(Module(_compile(_image_at(image))))


@call("cuModuleLoadDataEx")
def load_with_options(result: OutWord, image: int, count: Unsigned, options: int, values: int) -> None:
    result.set(Module(_compile(_image_at(image), count, options, values)))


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


class Link(Handle):
    """Takes one PTX input, and gives its text back in place of a cubin."""

    def __init__(self) -> None:
        super().__init__(DRIVER.context)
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


@call("cuLibraryLoadData", Needs.INIT, since=12000)
def load_library(result: OutWord, image: int, options: int, values: int, count: Unsigned) -> None:
    result.set(Library(_compile(_image_at(image), count, options, values)))


@call("cuLibraryLoadFromFile", Needs.INIT, since=12000)
def load_library_file(result: OutWord, path: Text, options: int, values: int, count: Unsigned) -> None:
    result.set(Library(_compile(_read(path), count, options, values)))


@call("cuLibraryUnload", Needs.INIT, since=12000)
def unload_library(library: Library) -> None:
    library.destroy()


@call("cuLibraryGetModule", since=12000)
def library_module(result: OutWord, library: Library) -> None:
    result.set(library.module)


@call("cuLibraryGetGlobal", since=12000)
def library_global(address: OptionalWord, size: OptionalWord, library: Library, name: Text) -> None:
    get_global(address, size, library.module, name)
