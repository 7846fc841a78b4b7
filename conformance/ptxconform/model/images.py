"""Textures and surfaces that a launch binds, described as the CUDA driver describes them."""

from dataclasses import dataclass

from ptxconform.model.table import TYPE_BYTES

AXES = {"1d": 1, "a1d": 1, "2d": 2, "a2d": 2, "cube": 2, "acube": 2, "2dms": 2, "a2dms": 2, "3d": 3}
"""How many of x, y and z address a texel within one layer or face of each geometry."""


@dataclass(frozen=True)
class Sampler:
    """The fields of CUDA_TEXTURE_DESC."""

    address_modes: tuple[str, str, str] = ("clamp", "clamp", "clamp")
    """Per axis: wrap, clamp, mirror or border."""
    filter: str = "point"
    """point or linear, as is `mipmap_filter`."""
    normalized_coordinates: bool = False
    normalized_reads: bool = False
    """Integer texels are read as floats in [0, 1] or [-1, 1]."""
    border: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    mipmap_filter: str = "point"
    level_bias: float = 0.0
    level_range: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Image:
    """A texture if it has a sampler, otherwise a surface."""

    geometry: str
    """1d, 2d, 3d, a1d, a2d, cube, acube, 2dms or a2dms."""
    type: str
    """A channel's type: u8, s8, u16, s16, u32, s32, f16 or f32."""
    channels: int
    size: tuple[int, int, int]
    """Width, height and depth of level 0. The depth counts layers or faces where there are any."""
    levels: tuple[bytes, ...]
    """The texels of each mip level, without padding: channels, then samples, x, y and z."""
    sampler: Sampler | None = None
    samples: int = 1
    reference: str = ""
    """The module's .texref or .surfref to bind it to. Without one, its handle is a kernel parameter."""
    memory: str = "array"
    """What holds the texels: a CUDA array, or for a texture of one level, `linear` (1d) or `pitched` (2d)
    device memory. Linear memory is fetched with integer coordinates. A target chooses the pitch."""

    @property
    def axes(self) -> int:
        return AXES[self.geometry]

    @property
    def layered(self) -> bool:
        return self.geometry.startswith("a")

    @property
    def cubic(self) -> bool:
        return self.geometry.endswith("cube")

    @property
    def layers(self) -> int:
        """A cube is one layer, and so is an image that is not layered."""
        return self.size[2] // (6 if self.cubic else 1) if self.layered else 1

    @property
    def mipmapped(self) -> bool:
        return len(self.levels) > 1

    @property
    def texel_bytes(self) -> int:
        return TYPE_BYTES[self.type] * self.channels

    def extent(self, level: int) -> tuple[int, int, int]:
        """The size of a mip level. Layers and faces do not shrink."""
        width, height, depth = (max(1, length >> level) for length in self.size)
        return width, height, depth if self.axes == 3 else self.size[2]
