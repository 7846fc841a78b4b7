"""Which textures a fetch is tried on: formats, address modes, filters and mip levels."""

from dataclasses import replace

from ptxconform.model.images import AXES, Image, Sampler
from ptxconform.probes.tools.image_stock import Draw, image, ordinary, special, wide

_MODES = ("wrap", "mirror", "border", "clamp")
_COLOUR = (0.3, -1.5, 0.75, 2.0)
# The texel types that suit each result type, the result's own first.
_TYPES = {
    "u32": ("u32", "u8", "u16"),
    "s32": ("s32", "s8", "s16"),
    "f32": ("f32", "f16", "f32"),
    "f16": ("f16", "f32", "f16"),
}


def everyday(geometry: str, result: str, mipmap_mode: str, *, integer: bool, blends: bool) -> list[Image]:
    """The textures of every form. `integer` is for integer coordinates; `blends` allows linear filters."""
    own, second, third = _TYPES[result]
    plain = _texture(geometry, own)
    if geometry.endswith("ms"):
        return [plain, _texture(geometry, second)]
    mipmap = _texture(geometry, own, "wrap", levels=(0.0, 3.0))
    if integer:
        formats = [_texture(geometry, type) for type in dict.fromkeys((own, second, third))]
        return formats if mipmap_mode == "grad" else [*formats, mipmap]
    blends = blends and result in ("f32", "f16")
    if mipmap_mode == "level":
        chosen = [plain, mipmap, _texture(geometry, second, "mirror", levels=(1.0, 2.0), level_bias=0.75)]
        if blends:
            chosen += [
                _texture(geometry, own, "clamp", levels=(0.0, 3.0), filter=filter, mipmap_filter="linear")
                for filter in ("point", "linear")
            ]
    elif mipmap_mode == "grad":
        # The manual does not say how gradients become a level, but a sampler can leave only one to choose.
        pinned = _texture(geometry, own, "mirror", levels=(1.0, 1.0))
        chosen = [plain, _texture(geometry, second, "wrap"), pinned, mipmap]
    else:
        chosen = [
            plain,
            *(_texture(geometry, *each) for each in zip((second, third, own), _MODES, strict=False)),
        ]
        # The manual names no level for tld4.
        chosen += [] if mipmap_mode == "gather" else [mipmap]
        if blends:
            chosen += [_texture(geometry, own, "wrap", filter="linear")]
            chosen += [_texture(geometry, "u8", filter="linear", normalized_reads=True)]
    return list(dict.fromkeys(chosen))


def filtering(geometry: str, type: str) -> list[Image]:
    """Linear filtering of one of the measured formats, under each address mode."""
    return [
        _texture(geometry, type, mode, filter="linear", normalized_reads=type == "u8")
        for mode in ("", *_MODES)
    ]


def rarities(result: str) -> dict[str, list[Image]]:
    """2D textures for the rules that the manuals do not give, by topic."""
    own, second, third = _TYPES[result]
    topics = {"missing channels": [_texture("2d", own, channels=1), _texture("2d", second, channels=2)]}
    if result != "f32":
        bordered = [_texture("2d", type, "border", border=_COLOUR) for type in (own, second, third)]
        return topics | {"border colours": list(dict.fromkeys(bordered))}
    small = ("u8", "s8", "u16", "s16")
    unnormalized = Sampler(address_modes=("wrap", "mirror", "wrap"))
    return topics | {
        "border colours": [
            _texture("2d", type, "border", border=_COLOUR, normalized_reads=type in small)
            for type in ("f16", *small)
        ],
        "normalized reads": [
            _texture("2d", type, filter=filter, normalized_reads=True)
            for type in small
            for filter in ("point", "linear")
        ],
        "least level": [
            _texture("2d", own, "wrap", levels=(1.0, 3.0), level_bias=1.0),
            _texture("2d", own, "clamp", levels=(1.75, 3.0)),
            _texture("2d", own, "clamp", levels=(0.25, 3.0), filter="linear", mipmap_filter="linear"),
        ],
        "unnormalized wrap": [image("2d", own, unnormalized)],
        "extreme texels": [
            _texture("2d", type, filter="linear", draw=draw)
            for type, draw in (("f32", wide), ("f16", wide), ("f32", special))
        ],
    }


def outside_arrays(geometry: str, result: str) -> list[Image]:
    """Textures in linear memory if they are 1D, and in pitched memory if they are 2D."""
    own, second, third = _TYPES[result]
    # Linear memory takes no address mode, and ignores the filter.
    memory, mode = ("linear", "") if geometry == "1d" else ("pitched", "wrap")
    chosen = [_texture(geometry, own), _texture(geometry, second, mode, channels=2)]
    if result == "f32":
        chosen += [_texture(geometry, own, filter="linear", channels=1)]
        chosen += [_texture(geometry, "u8", normalized_reads=True)]
    else:
        chosen += [_texture(geometry, third, channels=1)]
    return [replace(each, memory=memory) for each in chosen]


def graded_levels(geometry: str) -> list[Image]:
    """Mipmaps on which gradients alone, or gradients and a bias, select the level."""
    return [_texture(geometry, "f32", "wrap", levels=(0.0, 3.0), level_bias=bias) for bias in (0.0, -0.25)]


def _texture(
    geometry: str,
    type: str,
    mode: str = "",
    *,
    levels: tuple[float, float] | None = None,
    channels: int = 4,
    draw: Draw = ordinary,
    filter: str = "point",
    mipmap_filter: str = "point",
    level_bias: float = 0.0,
    normalized_reads: bool = False,
    border: tuple[float, float, float, float] | None = None,
) -> Image:
    """With a mode, coordinates are normalized and x has that mode. The other axes take the next modes."""
    sampler = Sampler(
        filter=filter,
        normalized_reads=normalized_reads,
        mipmap_filter=mipmap_filter,
        level_bias=level_bias,
        level_range=levels or (0.0, 0.0),
    )
    if geometry.endswith("cube"):
        sampler = replace(sampler, normalized_coordinates=True)
    elif mode:
        # 1D textures were measured with one mode on all axes, and the mode of y does matter to them.
        step = AXES[geometry] > 1
        x, y, z = (_MODES[(_MODES.index(mode) + step * axis) % len(_MODES)] for axis in range(3))
        sampler = replace(sampler, address_modes=(x, y, z), normalized_coordinates=True)
        if "border" in (x, y, z) and (border or type == "f32"):
            sampler = replace(sampler, border=border or _COLOUR)
    return image(geometry, type, sampler, channels=channels, mipmapped=levels is not None, draw=draw)
