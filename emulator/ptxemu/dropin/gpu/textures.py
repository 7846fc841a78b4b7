"""Texture and surface objects and references."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

from ptxemu.dropin.gpu.arrays import SURFACE, CudaArray, Mipmap, channel_type
from ptxemu.dropin.gpu.attributes import MAX_TEXTURE_PITCH, TEXTURE_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT
from ptxemu.dropin.gpu.lifetime import Owned, Owner, living
from ptxemu.dropin.gpu.memory import Memory
from ptxemu.dropin.gpu.status import DriverError, Status, refused_as, require
from ptxemu.imaging.images import AddressMode, Filter, Image, Surface, Texture
from ptxemu.numeric.arrays import Array

ADDRESS_MODES: tuple[AddressMode, ...] = ("wrap", "clamp", "mirror", "border")
FILTERS: tuple[Filter, ...] = ("point", "linear")


class ResourceType(IntEnum):
    ARRAY = 0
    MIPMAP = 1
    LINEAR = 2
    PITCHED = 3


@dataclass(frozen=True, kw_only=True)
class Resource:
    """What holds the texels: the array, the mipmap, or the memory that the other fields describe."""

    type: int = ResourceType.ARRAY
    array: CudaArray | None = None
    mipmap: Mipmap | None = None
    address: int = 0
    format: int = 0
    channels: int = 0
    width: int = 0
    """In bytes for linear memory, and in texels for pitched."""
    height: int = 0
    pitch: int = 0


@dataclass(kw_only=True)
class Sampling:
    """Modes and filters are places in ADDRESS_MODES and FILTERS. Linear memory ignores them, even if wrong."""

    address_modes: list[int] = field(default_factory=lambda: [0, 0, 0])
    filter: int = 0
    mipmap_filter: int = 0
    read_as_integer: bool = False
    normalized_coordinates: bool = False
    srgb: bool = False
    seamless: bool = False
    anisotropy: int = 0
    level_bias: float = 0.0
    level_range: tuple[float, float] = (0.0, 0.0)
    border: tuple[float, ...] = (0.0,) * 4


def _in_device_memory(memory: Memory, resource: Resource) -> Array:
    """A view of the texels in linear or pitched memory."""
    dtype = channel_type(resource.format, resource.channels)
    texel = dtype.itemsize * resource.channels
    require(
        not resource.address % TEXTURE_ALIGNMENT,
        reason=f"a texture's address must be a multiple of {TEXTURE_ALIGNMENT}",
    )
    if resource.type == ResourceType.LINEAR:
        height, width, pitch = 1, resource.width // texel, 0
    else:
        height, width, pitch = resource.height, resource.width, resource.pitch
        require(
            not pitch % TEXTURE_PITCH_ALIGNMENT and width * texel <= pitch <= MAX_TEXTURE_PITCH,
            reason=f"the pitch is {pitch} bytes, and must be a multiple of {TEXTURE_PITCH_ALIGNMENT} "
            f"between a row's {width * texel} bytes and {MAX_TEXTURE_PITCH}",
        )
    require(height and width, reason="the texture has no texels")
    box = memory.box_at(resource.address, (1, height, width * texel), pitch=pitch)
    return box.view(dtype).reshape(height, width, resource.channels)


def _levels(memory: Memory, resource: Resource) -> tuple[str, list[Array]]:
    """The geometry, and a view of each level's texels."""
    match resource.type:
        case ResourceType.LINEAR:
            return "1d", [_in_device_memory(memory, resource)[0]]
        case ResourceType.PITCHED:
            return "2d", [_in_device_memory(memory, resource)]
        case ResourceType.ARRAY:
            arrays = [living(resource.array)]
        case ResourceType.MIPMAP:
            arrays = living(resource.mipmap).levels
        case _:
            raise DriverError(Status.INVALID_VALUE)
    return arrays[0].geometry, [array.texels for array in arrays]


def _texture(memory: Memory, resource: Resource, sampling: Sampling) -> Texture:
    require(
        not (sampling.srgb or sampling.seamless or sampling.anisotropy > 1),
        Status.NOT_SUPPORTED,
        "sRGB, seamless cube maps and anisotropic filtering are not emulated",
    )
    geometry, (texels, *mipmaps) = _levels(memory, resource)
    narrow = texels.dtype.kind != "f" and texels.dtype.itemsize < 4
    normalized_reads = narrow and not sampling.read_as_integer
    if resource.type == ResourceType.LINEAR:
        return Texture(texels, geometry, memory="linear", normalized_reads=normalized_reads)
    require(max(sampling.address_modes) < len(ADDRESS_MODES))
    require(max(sampling.filter, sampling.mipmap_filter) < len(FILTERS))
    return Texture(
        texels,
        geometry,
        memory="pitched" if resource.type == ResourceType.PITCHED else "array",
        mipmaps=mipmaps,
        address_mode=[ADDRESS_MODES[mode] for mode in sampling.address_modes],
        filter=FILTERS[sampling.filter],
        normalized_coordinates=sampling.normalized_coordinates,
        normalized_reads=normalized_reads,
        border=list(sampling.border),
        mipmap_filter=FILTERS[sampling.mipmap_filter if mipmaps else 0],
        level_bias=sampling.level_bias,
        level_range=sampling.level_range,
    )


def _surface(resource: Resource) -> Surface:
    require(resource.type == ResourceType.ARRAY)
    array = living(resource.array)
    require(array.descriptor.flags & SURFACE, reason="the array needs CUDA_ARRAY3D_SURFACE_LDST")
    if "cube" in array.geometry:  # a surface sees the faces as layers
        return Surface(array.texels.reshape(-1, *array.texels.shape[-3:]), "a2d")
    return Surface(array.texels, array.geometry)


class ImageTable:
    """A context's objects or a module's references, and the images that kernels find under their keys."""

    def __init__(self, owner: Owner, memory: Memory, images: dict[int, Image]) -> None:
        self.owner, self.memory, self.images = owner, memory, images
        self.bindings: dict[int, Binding] = {}

    @refused_as(Status.INVALID_VALUE)
    def add_texture(self, resource: Resource, sampling: Sampling) -> "TextureBinding":
        _texture(self.memory, resource, sampling)
        made = TextureBinding(self)
        made.resource, made.sampling = resource, sampling
        return made

    @refused_as(Status.INVALID_VALUE)
    def add_surface(self, resource: Resource) -> "SurfaceBinding":
        _surface(resource)
        made = SurfaceBinding(self)
        made.resource = resource
        return made

    def refresh(self) -> None:
        """A `Texture` is a copy, and the memory behind it may have been written or freed since the last launch."""
        for key, binding in self.bindings.items():
            try:
                self.images[key] = binding.image()
            except DriverError:
                self.images.pop(key, None)  # a kernel that uses it faults


class Binding(Owned):
    """Stands for an image when a kernel runs. A reference has a key in its module, and an object's is its id."""

    def __init__(self, table: ImageTable, key: int | None = None) -> None:
        super().__init__(table.owner)
        self.table, self.key = table, key or self.id
        self.resource, self.sampling = Resource(), Sampling()
        table.bindings[self.key] = self

    def image(self) -> Image:
        raise NotImplementedError

    def destroy(self) -> None:
        super().destroy()
        del self.table.bindings[self.key]
        self.table.images.pop(self.key, None)


class TextureBinding(Binding):
    def image(self) -> Image:
        return _texture(self.table.memory, self.resource, self.sampling)

    def set_format(self, format: int, channels: int) -> None:
        channel_type(format, channels)
        require(
            self.resource.type != ResourceType.PITCHED, reason="this call cannot follow cuTexRefSetAddress2D"
        )
        self.resource = replace(self.resource, format=format, channels=channels)

    @refused_as(Status.INVALID_VALUE)
    def bind_linear(self, address: int, size: int) -> int:
        """Binds from the aligned address below, and returns what fetches must add. A null address unbinds."""
        offset = address % TEXTURE_ALIGNMENT
        resource = replace(
            self.resource, type=ResourceType.LINEAR, address=address - offset, width=offset + size
        )
        if address:
            self.table.memory.host_address(resource.address, resource.width)
            if resource.format:  # it may be set later
                _texture(self.table.memory, resource, Sampling())
        self.resource = resource
        return offset

    @refused_as(Status.INVALID_VALUE)
    def bind_pitched(self, resource: Resource) -> None:
        _texture(self.table.memory, resource, Sampling())
        self.resource = resource


class SurfaceBinding(Binding):
    def image(self) -> Image:
        return _surface(self.resource)

    @refused_as(Status.INVALID_VALUE)
    def bind(self, array: CudaArray) -> None:
        _surface(Resource(array=array))
        self.resource = Resource(array=array)
