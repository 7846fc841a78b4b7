"""Copies and fills of linear memory."""

import ctypes
from functools import partial

import numpy as np

from ptxemu.dropin.driver.abi import array_at, call
from ptxemu.dropin.driver.memory import MemoryType, host_address
from ptxemu.dropin.driver.state import Context
from ptxemu.dropin.driver.status import require
from ptxemu.dropin.driver.streams import DEFAULT_STREAM, AnyStream
from ptxemu.numeric.arrays import Array


def bytes_at(address: int, size: int, memory_type: int = MemoryType.DEVICE) -> Array:
    """A view, which must not be kept: the memory may be freed."""
    start = host_address(address, size, memory_type)
    return np.frombuffer(array_at(start, size, ctypes.c_char), np.uint8)


def box_at(address: int, shape: tuple[int, int, int], pitch: int, rows: int, memory_type: int) -> Array:
    """(depth, height, width) bytes, with rows `pitch` bytes apart and slices `rows` rows apart."""
    depth, height, width = shape
    require((pitch >= width or depth == height == 1) and (rows >= height or depth == 1))
    strides = pitch * rows * (depth > 1), pitch * (height > 1), 1
    size = (depth - 1) * strides[0] + (height - 1) * strides[1] + width
    return np.ndarray(shape, np.uint8, bytes_at(address, size, memory_type), strides=strides)


def _move(target_type: MemoryType, source_type: MemoryType, target: int, source: int, size: int) -> None:
    if size:
        ctypes.memmove(host_address(target, size, target_type), host_address(source, size, source_type), size)


def _declare_copy(name: str, version: str, target_type: MemoryType, source_type: MemoryType) -> None:
    @call(f"{name}Async{version}")
    def copy_on(target: int, source: int, size: int, stream: AnyStream) -> None:
        stream.submit(partial(_move, target_type, source_type, target, source, size))

    @call(f"{name}{version}")
    def copy(target: int, source: int, size: int) -> None:
        copy_on(target, source, size, DEFAULT_STREAM)


_declare_copy("cuMemcpy", "", MemoryType.UNIFIED, MemoryType.UNIFIED)
_declare_copy("cuMemcpyHtoD", "_v2", MemoryType.DEVICE, MemoryType.HOST)
_declare_copy("cuMemcpyDtoH", "_v2", MemoryType.HOST, MemoryType.DEVICE)
_declare_copy("cuMemcpyDtoD", "_v2", MemoryType.DEVICE, MemoryType.DEVICE)


@call("cuMemcpyPeerAsync")
def copy_peer_on(target: int, to: Context, source: int, of: Context, size: int, stream: AnyStream) -> None:
    stream.submit(partial(_move, MemoryType.DEVICE, MemoryType.DEVICE, target, source, size))


@call("cuMemcpyPeer")
def copy_peer(target: int, to: Context, source: int, of: Context, size: int) -> None:
    copy_peer_on(target, to, source, of, size, DEFAULT_STREAM)


def fill(element: int, address: int, pitch: int, value: int, width: int, height: int) -> None:
    """`width` counts elements of `element` bytes."""
    require(element in (1, 2, 4) and address % element == 0 and (height == 1 or pitch % element == 0))
    if width and height:
        box = box_at(address, (1, height, width * element), pitch, height, MemoryType.DEVICE)
        box.view(f"u{element}")[...] = value % (1 << 8 * element)


def _declare_fills(bits: int) -> None:
    @call(f"cuMemsetD2D{bits}Async")
    def rows_on(address: int, pitch: int, value: int, width: int, height: int, stream: AnyStream) -> None:
        stream.submit(partial(fill, bits // 8, address, pitch, value, width, height))

    @call(f"cuMemsetD2D{bits}_v2")
    def rows(address: int, pitch: int, value: int, width: int, height: int) -> None:
        rows_on(address, pitch, value, width, height, DEFAULT_STREAM)

    @call(f"cuMemsetD{bits}Async")
    def row_on(address: int, value: int, count: int, stream: AnyStream) -> None:
        rows_on(address, 0, value, count, 1, stream)

    @call(f"cuMemsetD{bits}_v2")
    def row(address: int, value: int, count: int) -> None:
        row_on(address, value, count, DEFAULT_STREAM)


for _bits in (8, 16, 32):
    _declare_fills(_bits)
