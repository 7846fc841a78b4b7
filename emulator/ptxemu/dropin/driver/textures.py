"""Texture and surface objects and references."""

import ctypes

from ptxemu.dropin.driver import launches
from ptxemu.dropin.driver.abi import Out, OutWord, Text, Unsigned, array_at, call, fields
from ptxemu.dropin.driver.arrays import SURFACE, CudaArray, Descriptor2D, Mipmap, channel_type
from ptxemu.dropin.driver.copies import box_at
from ptxemu.dropin.driver.memory import MemoryType, host_address
from ptxemu.dropin.driver.modules import Module
from ptxemu.dropin.driver.state import DRIVER, Handle
from ptxemu.dropin.driver.status import DriverError, Status, require
from ptxemu.imaging.images import AddressMode, Filter, Image, Surface, Texture
from ptxemu.numeric.arrays import Array

_ARRAY, _MIPMAP, _LINEAR, _PITCHED = range(4)  # CUresourcetype
_READ_AS_INTEGER, _NORMALIZED_COORDINATES, _SRGB, _SEAMLESS = 0x01, 0x02, 0x10, 0x40
_ADDRESS_MODES: tuple[AddressMode, ...] = ("wrap", "clamp", "mirror", "border")
_FILTERS: tuple[Filter, ...] = ("point", "linear")
_ALIGNMENT, _PITCH_ALIGNMENT, _WIDEST_PITCH = 512, 32, 2097120  # in bytes, as the device's attributes say


class Resource(ctypes.Structure):
    """The union in CUDA_RESOURCE_DESC, flattened. For linear memory, `width` is in bytes."""

    _fields_ = fields(uint="type", uint64="handle", uint_1="format channels", size_t="width height pitch")


class Sampling(ctypes.Structure):
    _fields_ = [
        ("address_modes", ctypes.c_uint * 3),
        *fields(uint="filter flags anisotropy mipmap_filter", float="bias lowest_level highest_level"),
        ("border", ctypes.c_float * 4),
    ]


def _in_device_memory(resource: Resource) -> Array:
    """A view of the texels in linear or pitched memory."""
    dtype = channel_type(resource.format, resource.channels)
    texel = dtype.itemsize * resource.channels
    require(
        not resource.handle % _ALIGNMENT, reason=f"a texture's address must be a multiple of {_ALIGNMENT}"
    )
    if resource.type == _LINEAR:
        height, width, pitch = 1, resource.width // texel, 0
    else:
        height, width, pitch = resource.height, resource.width, resource.pitch
        require(
            not pitch % _PITCH_ALIGNMENT and width * texel <= pitch <= _WIDEST_PITCH,
            reason=f"the pitch is {pitch} bytes, and must be a multiple of {_PITCH_ALIGNMENT} "
            f"between a row's {width * texel} bytes and {_WIDEST_PITCH}",
        )
    require(height and width, reason="the texture has no texels")
    box = box_at(resource.handle, (1, height, width * texel), pitch, 1, MemoryType.DEVICE)
    return box.view(dtype).reshape(height, width, resource.channels)


def _levels(resource: Resource) -> tuple[str, list[Array]]:
    """The geometry, and a view of each level's texels."""
    if resource.type == _LINEAR:
        return "1d", [_in_device_memory(resource)[0]]
    if resource.type == _PITCHED:
        return "2d", [_in_device_memory(resource)]
    require(resource.type in (_ARRAY, _MIPMAP))
    single = resource.type == _ARRAY
    arrays = [CudaArray.find(resource.handle)] if single else Mipmap.find(resource.handle).levels
    return arrays[0].geometry, [array.texels for array in arrays]


def _texture(resource: Resource, sampling: Sampling) -> Texture:
    require(
        not sampling.flags & (_SRGB | _SEAMLESS) and sampling.anisotropy <= 1,
        Status.NOT_SUPPORTED,
        "sRGB, seamless cube maps and anisotropic filtering are not emulated",
    )
    geometry, (texels, *mipmaps) = _levels(resource)
    narrow = texels.dtype.kind != "f" and texels.dtype.itemsize < 4
    normalized_reads = narrow and not sampling.flags & _READ_AS_INTEGER
    if resource.type == _LINEAR:
        return Texture(texels, geometry, memory="linear", normalized_reads=normalized_reads)
    require(max(sampling.address_modes) < len(_ADDRESS_MODES))
    require(max(sampling.filter, sampling.mipmap_filter) < len(_FILTERS))
    return Texture(
        texels,
        geometry,
        memory="pitched" if resource.type == _PITCHED else "array",
        mipmaps=mipmaps,
        address_mode=[_ADDRESS_MODES[mode] for mode in sampling.address_modes],
        filter=_FILTERS[sampling.filter],
        normalized_coordinates=bool(sampling.flags & _NORMALIZED_COORDINATES),
        normalized_reads=normalized_reads,
        border=list(sampling.border),
        mipmap_filter=_FILTERS[sampling.mipmap_filter if mipmaps else 0],
        level_bias=sampling.bias,
        level_range=(sampling.lowest_level, sampling.highest_level),
    )


class Binding(Handle):
    """An object, or a module's reference, that stands for the image `table[key]` when a kernel runs."""

    def __init__(self, owner: Handle, table: dict[int, Image], key: int | None = None) -> None:
        super().__init__(owner)
        self.table, self.key = table, key or self.number
        self.resource, self.sampling = Resource(), Sampling()
        _bindings[self] = None

    def image(self) -> Image:
        raise NotImplementedError

    def destroy(self) -> None:
        super().destroy()
        del _bindings[self]
        self.table.pop(self.key, None)


class TextureBinding(Binding):
    def image(self) -> Image:
        return _texture(self.resource, self.sampling)


class SurfaceBinding(Binding):
    def image(self) -> Image:
        return _surface(self.resource)


def _surface(resource: Resource) -> Surface:
    require(resource.type == _ARRAY)
    array = CudaArray.find(resource.handle)
    require(array.descriptor.flags & SURFACE, reason="the array needs CUDA_ARRAY3D_SURFACE_LDST")
    if "cube" in array.geometry:  # a surface sees the faces as layers
        return Surface(array.texels.reshape(-1, *array.texels.shape[-3:]), "a2d")
    return Surface(array.texels, array.geometry)


_bindings: dict[Binding, None] = {}


def _refresh(module: Module) -> None:
    """A `Texture` is a copy, and the memory behind it may have been written or freed since the last launch."""
    for binding in list(_bindings):
        if binding.owner in (module, module.owner):
            try:
                binding.table[binding.key] = binding.image()
            except DriverError:
                binding.table.pop(binding.key, None)  # a kernel that uses it faults


launches.BEFORE_LAUNCH.append(_refresh)


def _make_object(kind: type[Binding], resource: Resource) -> Binding:
    made = kind(DRIVER.context, DRIVER.device.images)
    made.resource = Resource.from_buffer_copy(resource)
    return made


@call("cuTexObjectCreate")
def create_texture(result: OutWord, resource: Resource, sampling: Sampling, view: int) -> None:
    require(not view, Status.NOT_SUPPORTED, "resource views are not emulated")
    _texture(resource, sampling)
    made = _make_object(TextureBinding, resource)
    made.sampling = Sampling.from_buffer_copy(sampling)
    result.set(made)


@call("cuSurfObjectCreate")
def create_surface(result: OutWord, resource: Resource) -> None:
    _surface(resource)
    result.set(_make_object(SurfaceBinding, resource))


@call("cuTexObjectDestroy cuSurfObjectDestroy")
def destroy(binding: Binding) -> None:
    binding.destroy()


def _reference(kind: type[Binding], declared_as: str, module: Module, name: str) -> Handle:
    program = module.code.program
    require(program.reference_types.get(program.references.get(name, 0)) == declared_as, Status.NOT_FOUND)
    if name not in module.children:
        module.children[name] = kind(module, module.instance.references, program.references[name])
    return module.children[name]


@call("cuModuleGetTexRef")
def texture_reference(result: OutWord, module: Module, name: Text) -> None:
    result.set(_reference(TextureBinding, "texref", module, name))


@call("cuModuleGetSurfRef")
def surface_reference(result: OutWord, module: Module, name: Text) -> None:
    result.set(_reference(SurfaceBinding, "surfref", module, name))


@call("cuSurfRefSetArray")
def set_surface_array(reference: SurfaceBinding, array: CudaArray) -> None:
    _surface(Resource(_ARRAY, array.number))
    reference.resource = Resource(_ARRAY, array.number)


@call("cuTexRefSetArray")
def set_array(reference: TextureBinding, array: CudaArray) -> None:
    reference.resource = Resource(_ARRAY, array.number)


@call("cuTexRefSetMipmappedArray")
def set_mipmap(reference: TextureBinding, mipmap: Mipmap) -> None:
    reference.resource = Resource(_MIPMAP, mipmap.number)


@call("cuTexRefSetFormat")
def set_format(reference: TextureBinding, format: Unsigned, channels: Unsigned) -> None:
    channel_type(format, channels)
    require(reference.resource.type != _PITCHED, reason="this call cannot follow cuTexRefSetAddress2D")
    reference.resource.format, reference.resource.channels = format, channels


@call("cuTexRefSetAddress_v2")
def set_address(offset_at: int, reference: TextureBinding, address: int, size: int) -> None:
    """Binds from the aligned address below, and returns what fetches must add. A null address unbinds."""
    offset, before = address % _ALIGNMENT, reference.resource
    require(
        offset_at or not offset,
        reason=f"the address is not a multiple of {_ALIGNMENT}, so it needs an offset",
    )
    resource = Resource(_LINEAR, address - offset, before.format, before.channels, offset + size)
    if address:
        host_address(resource.handle, resource.width)
        if resource.format:  # it may be set later
            _texture(resource, Sampling())
    reference.resource = resource
    Out(ctypes.c_size_t, offset_at, optional=True).set(offset)


@call("cuTexRefSetAddress2D_v2 cuTexRefSetAddress2D_v3")
def set_address_2d(reference: TextureBinding, given: Descriptor2D, address: int, pitch: int) -> None:
    resource = Resource(_PITCHED, address, given.format, given.channels, given.width, given.height, pitch)
    _texture(resource, Sampling())
    reference.resource = resource


@call("cuTexRefSetAddressMode")
def set_address_mode(reference: TextureBinding, axis: Unsigned, mode: Unsigned) -> None:
    require(axis < 3 and mode < len(_ADDRESS_MODES))
    reference.sampling.address_modes[axis] = mode


@call("cuTexRefSetFlags")
def set_flags(reference: TextureBinding, flags: Unsigned) -> None:
    reference.sampling.flags = flags


@call("cuTexRefSetFilterMode")
def set_filter(reference: TextureBinding, mode: Unsigned) -> None:
    require(mode < len(_FILTERS))
    reference.sampling.filter = mode


@call("cuTexRefSetMipmapFilterMode")
def set_mipmap_filter(reference: TextureBinding, mode: Unsigned) -> None:
    require(mode < len(_FILTERS))
    reference.sampling.mipmap_filter = mode


@call("cuTexRefSetMipmapLevelBias")
def set_level_bias(reference: TextureBinding, bias: float) -> None:
    reference.sampling.bias = bias


@call("cuTexRefSetMipmapLevelClamp")
def set_level_range(reference: TextureBinding, lowest: float, highest: float) -> None:
    reference.sampling.lowest_level, reference.sampling.highest_level = lowest, highest


@call("cuTexRefSetBorderColor")
def set_border(reference: TextureBinding, colour: int) -> None:
    reference.sampling.border = array_at(colour, 4, ctypes.c_float)
