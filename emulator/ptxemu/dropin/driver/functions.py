"""Kernels: finding them, their attributes and their occupancy."""

import ctypes
import math

from ptxemu import card
from ptxemu.dropin.driver.abi import (
    Needs,
    OptionalWord,
    OutInt,
    OutWord,
    Signed,
    Text,
    Unsigned,
    array_at,
    call,
    lasting_text,
)
from ptxemu.dropin.driver.modules import Library, Module
from ptxemu.dropin.driver.state import DRIVER, Handle
from ptxemu.dropin.driver.status import Status, require

_MAX_DYNAMIC_SHARED, _CARVEOUT, _LAST_ATTRIBUTE = 8, 9, 17  # CUfunction_attribute
_NOMINAL_REGISTERS = 32  # none are allocated, and this many never limit occupancy


class Function(Handle):
    """A CUfunction of a module, or a CUkernel of a library. The API takes either in most places."""

    def __init__(self, home: Module | Library, name: str) -> None:
        super().__init__(home)
        self.home, self.kernel = home, home.code.kernels[name]
        self.settings: dict[int, int] = {}

    @property
    def module(self) -> Module:
        require(self.alive, Status.INVALID_HANDLE)
        return self.home.module if isinstance(self.home, Library) else self.home

    @property
    def max_threads(self) -> int:
        directives = self.kernel.routine.syntax.directives
        limit = directives.get(".reqntid") or directives.get(".maxntid") or [card.MAX_THREADS]
        return min(card.MAX_THREADS, math.prod(limit))

    @property
    def max_dynamic_shared(self) -> int:
        return self.settings.get(_MAX_DYNAMIC_SHARED, card.MAX_STATIC_SHARED - self.kernel.static_shared)

    def resident_blocks(self, threads: int, dynamic_shared: int) -> int:
        if threads > self.max_threads or dynamic_shared > self.max_dynamic_shared:
            return 0
        shared = self.kernel.dynamic_shared_start + dynamic_shared
        return DRIVER.setup.profile.resident_blocks(threads, shared)


def _named(home: Module | Library, name: str) -> Function:
    require(name in home.code.kernels, Status.NOT_FOUND)
    if name not in home.children:
        home.children[name] = Function(home, name)
    return Function.find(home.children[name].number)


@call("cuModuleGetFunction")
def get_function(result: OutWord, module: Module, name: Text) -> None:
    result.set(_named(module, name))


@call("cuLibraryGetKernel", Needs.INIT, since=12000)
def get_kernel(result: OutWord, library: Library, name: Text) -> None:
    result.set(_named(library, name))


@call("cuKernelGetFunction", since=12000)
def function_of_kernel(result: OutWord, kernel: Function) -> None:
    function = _named(kernel.module, kernel.kernel.name)
    function.settings = kernel.settings
    result.set(function)


def _declare_listing(count_name: str, list_name: str, kind: type[Module] | type[Library]) -> None:
    @call(count_name, Needs.INIT, since=12040)
    def count(result: OutInt, home: int) -> None:
        result.set(len(kind.find(home).code.kernels))

    @call(list_name, Needs.INIT, since=12040)
    def enumerate_into(results: int, room: Unsigned, handle: int) -> None:
        home, slots = kind.find(handle), array_at(results, room)
        for index, name in enumerate(list(home.code.kernels)[:room]):
            slots[index] = _named(home, name).number


_declare_listing("cuModuleGetFunctionCount", "cuModuleEnumerateFunctions", Module)
_declare_listing("cuLibraryGetKernelCount", "cuLibraryEnumerateKernels", Library)


@call("cuFuncGetName cuKernelGetName", Needs.INIT, since=12030)
def get_name(result: OutWord, function: Function) -> None:
    result.set(ctypes.addressof(lasting_text(function.kernel.name)))


@call("cuFuncGetModule")
def get_module(result: OutWord, function: Function) -> None:
    result.set(function.module)


@call("cuFuncGetParamInfo cuKernelGetParamInfo", Needs.INIT, since=12040)
def parameter_info(function: Function, index: int, offset: OutWord, size: OptionalWord) -> None:
    require(index < len(function.kernel.parameters))
    offset.set(function.kernel.parameters[index].offset)
    size.set(function.kernel.parameters[index].size)


@call("cuFuncGetAttribute")
@call("cuKernelGetAttribute", Needs.INIT, since=12000)
def get_attribute(value: OutInt, which: Unsigned, function: Function) -> None:
    require(which <= _LAST_ATTRIBUTE)
    kernel, code = function.kernel, function.home.code
    values = [
        function.max_threads,
        kernel.static_shared,
        code.program.constant_size,
        kernel.static_stack,
        _NOMINAL_REGISTERS,
        code.target,
        code.architecture,
        0,  # it was not compiled with -dlcm=ca
        function.max_dynamic_shared,
        function.settings.get(_CARVEOUT, -1),
    ]
    value.set(values[which] if which < len(values) else 0)


@call("cuFuncSetAttribute")
def set_attribute(function: Function, which: Unsigned, value: Signed) -> None:
    allowed = {
        _MAX_DYNAMIC_SHARED: range(DRIVER.setup.profile.max_shared - function.kernel.static_shared + 1),
        _CARVEOUT: range(-1, 101),
    }
    require(value in allowed.get(which, ()))
    function.settings[which] = value


@call("cuKernelSetAttribute", Needs.INIT, since=12000)
def set_kernel_attribute(which: Unsigned, value: Signed, kernel: Function) -> None:
    set_attribute(kernel, which, value)


@call("cuFuncSetCacheConfig cuFuncSetSharedMemConfig")
@call("cuKernelSetCacheConfig", Needs.INIT, since=12000)
def hint(function: Function) -> None:
    """No result depends on these."""


@call("cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def active_blocks(blocks: OutInt, function: Function, threads: Signed, dynamic_shared: int) -> None:
    require(threads > 0)
    blocks.set(function.resident_blocks(threads, dynamic_shared) // DRIVER.setup.profile.multiprocessors)


@call("cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags")
def best_block_size(
    grid: OutInt, block: OutInt, function: Function, shared_of: int, shared: int, limit: Signed
) -> None:
    """The largest block among those that keep the most threads resident."""
    require(limit >= 0)
    limit = min(limit or card.MAX_THREADS, function.max_threads)
    callback = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(shared_of)
    blocks = {
        threads: function.resident_blocks(threads, callback(threads) if shared_of else shared)
        for threads in (*range(card.WARP_SIZE, limit, card.WARP_SIZE), limit)
    }
    best = max(blocks, key=lambda threads: (threads * blocks[threads], threads))
    grid.set(blocks[best])
    block.set(best if blocks[best] else 0)
