"""Copies and fills of linear memory."""

from functools import partial

from ptxemu.dropin.driver.abi import call
from ptxemu.dropin.driver.state import system
from ptxemu.dropin.driver.streams import AnyStream
from ptxemu.dropin.gpu.contexts import Context
from ptxemu.dropin.gpu.memory import MemoryType


def _declare_copy(name: str, version: str, *, to: MemoryType, of: MemoryType) -> None:
    @call(f"{name}Async{version}")
    def copy_on(target: int, source: int, size: int, stream: AnyStream) -> None:
        stream.submit(partial(system().memory.copy, target, source, size, to=to, of=of))

    @call(f"{name}{version}")
    def copy(target: int, source: int, size: int) -> None:
        copy_on(target, source, size, system().default_stream)


_declare_copy("cuMemcpy", "", to=MemoryType.UNIFIED, of=MemoryType.UNIFIED)
_declare_copy("cuMemcpyHtoD", "_v2", to=MemoryType.DEVICE, of=MemoryType.HOST)
_declare_copy("cuMemcpyDtoH", "_v2", to=MemoryType.HOST, of=MemoryType.DEVICE)
_declare_copy("cuMemcpyDtoD", "_v2", to=MemoryType.DEVICE, of=MemoryType.DEVICE)


@call("cuMemcpyPeerAsync")
def copy_peer_on(target: int, to: Context, source: int, of: Context, size: int, stream: AnyStream) -> None:
    device = MemoryType.DEVICE
    stream.submit(partial(system().memory.copy, target, source, size, to=device, of=device))


@call("cuMemcpyPeer")
def copy_peer(target: int, to: Context, source: int, of: Context, size: int) -> None:
    copy_peer_on(target, to, source, of, size, system().default_stream)


def _declare_fills(bits: int) -> None:
    @call(f"cuMemsetD2D{bits}Async")
    def rows_on(address: int, pitch: int, value: int, width: int, height: int, stream: AnyStream) -> None:
        fill = system().memory.fill
        stream.submit(
            partial(fill, address, value, element=bits // 8, width=width, height=height, pitch=pitch)
        )

    @call(f"cuMemsetD2D{bits}_v2")
    def rows(address: int, pitch: int, value: int, width: int, height: int) -> None:
        rows_on(address, pitch, value, width, height, system().default_stream)

    @call(f"cuMemsetD{bits}Async")
    def row_on(address: int, value: int, count: int, stream: AnyStream) -> None:
        rows_on(address, 0, value, count, 1, stream)

    @call(f"cuMemsetD{bits}_v2")
    def row(address: int, value: int, count: int) -> None:
        row_on(address, value, count, system().default_stream)


for _bits in (8, 16, 32):
    _declare_fills(_bits)
