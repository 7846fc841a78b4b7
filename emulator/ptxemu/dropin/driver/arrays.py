"""CUDA arrays, and copies of two and three dimensions."""

import ctypes
import math
from functools import partial

import numpy as np

from ptxemu.dropin.driver.abi import OutWord, Unsigned, call, fields
from ptxemu.dropin.driver.copies import box_at, bytes_at
from ptxemu.dropin.driver.memory import MemoryType
from ptxemu.dropin.driver.state import DRIVER, Handle
from ptxemu.dropin.driver.status import Status, require
from ptxemu.dropin.driver.streams import DEFAULT_STREAM, AnyStream, Work
from ptxemu.numeric.arrays import Array

_LAYERED, SURFACE, _CUBEMAP = 1, 2, 4
_FORMATS = {0x01: "u1", 0x02: "u2", 0x03: "u4", 0x08: "i1", 0x09: "i2", 0x0A: "i4", 0x10: "f2", 0x20: "f4"}


class Descriptor2D(ctypes.Structure):
    _fields_ = fields(size_t="width height", uint="format channels")


class Descriptor(ctypes.Structure):
    _fields_ = fields(size_t="width height depth", uint="format channels flags")


class Side2D(ctypes.Structure):
    _fields_ = fields(size_t="x y", uint="type", uint64="host device array pitch")
    z = rows = 0


class Side3D(ctypes.Structure):
    _fields_ = fields(size_t="x y z level", uint="type", uint64="host device array reserved pitch rows")


class Copy2D(ctypes.Structure):
    _fields_ = [("source", Side2D), ("target", Side2D), *fields(size_t="width height")]
    depth = 1


class Copy3D(ctypes.Structure):
    _fields_ = [("source", Side3D), ("target", Side3D), *fields(size_t="width height depth")]


def channel_type(format: int, channels: int) -> np.dtype[np.generic]:
    require(format in _FORMATS, Status.NOT_SUPPORTED, f"the array format {format:#x} is not emulated")
    require(channels in (1, 2, 4))
    return np.dtype(_FORMATS[format])


def _geometry(given: Descriptor) -> tuple[str, tuple[int, ...]]:
    """The flags and the extents that are zero tell geometries apart. Returns one, and its shape."""
    width, height, depth, layered = given.width, given.height, given.depth, given.flags & _LAYERED
    require(width and (depth if layered else height or not depth))
    if given.flags & _CUBEMAP:
        require(width == height and (depth % 6 == 0 if layered else depth == 6))
        return ("acube", (depth // 6, 6, height, width)) if layered else ("cube", (6, height, width))
    shape = tuple(length for length in (depth, height, width) if length)
    return f"a{len(shape) - 1}d" if layered else f"{len(shape)}d", shape


class CudaArray(Handle):
    def __init__(self, descriptor: Descriptor, owner: Handle) -> None:
        self.descriptor = Descriptor.from_buffer_copy(descriptor)
        self.geometry, shape = _geometry(descriptor)
        dtype = channel_type(descriptor.format, descriptor.channels)
        size = math.prod(shape) * descriptor.channels * dtype.itemsize
        require(size <= DRIVER.setup.profile.global_memory, Status.OUT_OF_MEMORY)
        self.texels: Array = np.zeros((*shape, descriptor.channels), dtype)
        super().__init__(owner)

    @property
    def box(self) -> Array:
        """As (depth, height, width) bytes."""
        return self.texels.view(np.uint8).reshape(self.descriptor.depth or 1, self.descriptor.height or 1, -1)


class Mipmap(Handle):
    def __init__(self, descriptor: Descriptor, count: int) -> None:
        super().__init__(DRIVER.context)
        level = Descriptor.from_buffer_copy(descriptor)
        axes = ("width", "height") if level.flags & (_LAYERED | _CUBEMAP) else ("width", "height", "depth")
        self.levels = [CudaArray(level, self)]
        while len(self.levels) < count and any(getattr(level, axis) > 1 for axis in axes):
            for axis in axes:
                setattr(level, axis, getattr(level, axis) // 2 or getattr(level, axis))
            self.levels.append(CudaArray(level, self))


@call("cuArrayCreate_v2")
def create_2d(result: OutWord, given: Descriptor2D) -> None:
    create(result, Descriptor(given.width, given.height, 0, given.format, given.channels))


@call("cuArray3DCreate_v2")
def create(result: OutWord, descriptor: Descriptor) -> None:
    result.set(CudaArray(descriptor, DRIVER.context))


@call("cuArrayGetDescriptor_v2")
def describe_2d(result: Descriptor2D, array: CudaArray) -> None:
    for name in ("width", "height", "format", "channels"):
        setattr(result, name, getattr(array.descriptor, name))


@call("cuArray3DGetDescriptor_v2")
def describe(result: Descriptor, array: CudaArray) -> None:
    ctypes.pointer(result)[0] = array.descriptor


@call("cuArrayDestroy")
def destroy(array: CudaArray) -> None:
    array.destroy()


@call("cuMipmappedArrayCreate")
def create_mipmap(result: OutWord, descriptor: Descriptor, levels: Unsigned) -> None:
    result.set(Mipmap(descriptor, levels))


@call("cuMipmappedArrayGetLevel")
def get_level(result: OutWord, mipmap: Mipmap, level: Unsigned) -> None:
    require(level < len(mipmap.levels))
    result.set(mipmap.levels[level])


@call("cuMipmappedArrayDestroy")
def destroy_mipmap(mipmap: Mipmap) -> None:
    mipmap.destroy()


def _box(side: Side2D | Side3D, shape: tuple[int, int, int]) -> Array:
    depth, height, width = shape
    require(side.type in list(MemoryType))
    if side.type == MemoryType.ARRAY:
        box = CudaArray.find(side.array).box[side.z :, side.y :, side.x :][:depth, :height, :width]
        require(box.shape == shape, reason="the copy reaches outside the array")
        return box
    pitch, rows = side.pitch or side.x + width, side.rows or side.y + height
    start = side.host if side.type == MemoryType.HOST else side.device
    return box_at(start + (side.z * rows + side.y) * pitch + side.x, shape, pitch, rows, side.type)


def _copy(copy: Copy2D | Copy3D) -> None:
    shape = copy.depth, copy.height, copy.width
    if all(shape):
        _box(copy.target, shape)[...] = _box(copy.source, shape)


def copying(copy: Copy2D | Copy3D) -> Work:
    return partial(_copy, type(copy).from_buffer_copy(copy))


@call("cuMemcpy2DAsync_v2")
def copy_2d_on(copy: Copy2D, stream: AnyStream) -> None:
    stream.submit(copying(copy))


@call("cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2")
def copy_2d(copy: Copy2D) -> None:
    copy_2d_on(copy, DEFAULT_STREAM)


@call("cuMemcpy3DAsync_v2")
def copy_3d_on(copy: Copy3D, stream: AnyStream) -> None:
    stream.submit(copying(copy))


@call("cuMemcpy3D_v2")
def copy_3d(copy: Copy3D) -> None:
    copy_3d_on(copy, DEFAULT_STREAM)


def _span(array: CudaArray, offset: int, size: int) -> Array:
    require(offset + size <= array.box.size, reason="the copy reaches outside the array")
    return array.box.reshape(-1)[offset : offset + size]


@call("cuMemcpyHtoA_v2 cuMemcpyDtoA_v2")
def copy_in(array: CudaArray, offset: int, source: int, size: int) -> None:
    _span(array, offset, size)[...] = bytes_at(source, size, MemoryType.UNIFIED)


@call("cuMemcpyAtoH_v2 cuMemcpyAtoD_v2")
def copy_out(target: int, array: CudaArray, offset: int, size: int) -> None:
    bytes_at(target, size, MemoryType.UNIFIED)[...] = _span(array, offset, size)
