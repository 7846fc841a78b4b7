"""The linker, for one input."""

import ctypes

from ptxemu.dropin.driver.abi import OptionalWord, OutWord, Text, Unsigned, array_at, call
from ptxemu.dropin.driver.jit import Options, code_of, image_in
from ptxemu.dropin.driver.state import current
from ptxemu.dropin.gpu.lifetime import Owned
from ptxemu.dropin.gpu.status import DriverError, Status, require

_LAST_KIND_WITH_PTX = 2  # CUjitInputType: a cubin, PTX and a fatbin come first


class Link(Owned):
    """Takes one input, and gives it back in place of a cubin."""

    def __init__(self, options: Options) -> None:
        super().__init__(current())
        self._options = options
        self.image: ctypes.Array[ctypes.c_char] | None = None

    def add(self, kind: int, image: bytes) -> None:
        with self._options.logging():
            require(
                kind <= _LAST_KIND_WITH_PTX,
                Status.NOT_SUPPORTED,
                "only PTX, a fatbin or a cubin can be linked",
            )
            require(self.image is None, Status.NOT_SUPPORTED, "linking several inputs is not emulated")
            code_of(image)
        self.image = ctypes.create_string_buffer(image)


@call("cuLinkCreate_v2")
def create_link(count: Unsigned, keys: int, values: int, result: OutWord) -> None:
    result.set(Link(Options(count, keys, values)))


@call("cuLinkAddData_v2")
def link_data(link: Link, kind: Unsigned, image: int, size: int) -> None:
    link.add(kind, bytes(array_at(image, size, ctypes.c_char)))


@call("cuLinkAddFile_v2")
def link_file(link: Link, kind: Unsigned, path: Text) -> None:
    link.add(kind, image_in(path))


@call("cuLinkComplete")
def complete_link(link: Link, image: OutWord, size: OptionalWord) -> None:
    if link.image is None:
        raise DriverError(Status.INVALID_VALUE, "there is nothing to link")
    image.set(ctypes.addressof(link.image))
    size.set(len(link.image))


@call("cuLinkDestroy")
def destroy_link(link: Link) -> None:
    link.destroy()
