"""tex and tld4.

Linear filtering of plain 1D, 2D and 3D textures follows a model that reproduces published digests from an
RTX 3060. Every other rule that goes beyond NVIDIA's manuals rests on one report, so its answers are left
open until a recording confirms them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from ptxconform.model.answers import Answer, Certainty, Loose, unsettled, unspecified, within
from ptxconform.model.images import Image, Sampler
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers, image_queries
from ptxconform.oracle.floats import F32, FORMATS, floor_log2
from ptxconform.oracle.texels import Operands, signed, texel, trials
from ptxconform.oracle.texture_addressing import (
    HALF,
    Index,
    address,
    cube_face,
    footprint,
    level_of_detail,
    scale,
    split,
)
from ptxconform.oracle.texture_values import blend, border, convert


@dataclass(frozen=True)
class Fetch:
    """One thread's view of a texture, once its layer and face are chosen."""

    image: Image
    sampler: Sampler
    result: str
    plane: int
    offset: tuple[int, ...]
    sample: int = 0

    def position(self, coordinates: Sequence[Fraction], level: int) -> list[Fraction]:
        """In texels of a level."""
        return [
            (scale(coordinate, length) if self.sampler.normalized_coordinates else coordinate) + shift
            for coordinate, length, shift in zip(
                coordinates, self.image.extent(level), self.offset, strict=False
            )
        ]

    def mode(self, axis: int) -> str:
        mode = self.sampler.address_modes[axis]
        return mode if self.sampler.normalized_coordinates or mode == "border" else "clamp"

    def inside(self, index: Index, level: int) -> bool:
        return all(0 <= each < length for each, length in zip(index, self.image.extent(level), strict=False))

    def read(self, index: Index, level: int) -> list[int]:
        lengths = self.image.extent(level)
        found = [address(each, lengths[axis], self.mode(axis)) for axis, each in enumerate(index)]
        if None in found:
            return border(self.image)
        x, y, z = (each or 0 for each in (*found, 0, 0)[:3])
        return texel(self.image, level, x, y, z + self.plane, self.sample)

    def point(self, index: Index, level: int) -> list[Answer]:
        found = [convert(self.image, bits, self.result) for bits in self.read(index, level)]
        if self.inside(index, level):
            return found
        if any(self.mode(axis) != self.sampler.address_modes[axis] for axis in range(len(index))):
            return _open(found, "wrap and mirror with unnormalized coordinates")
        coloured = any(self.sampler.border) and self.image.type != "f32"
        if coloured and self.read(index, level) == border(self.image):
            return _open(found, "the conversion of a border colour")
        return found


@answers("texture")
def texture(probe: Probe) -> Mapping[str, Sequence[Answer]]:
    if probe.opcode == "istypep":
        return image_queries.istypep(probe)
    if probe.opcode == "txq":
        return image_queries.queries(probe)
    results = [each for image, operands in trials(probe) for each in look_up(probe.form, image, operands)]
    return {"d": results, "resident": [1] * probe.inputs.rows}


def look_up(form: str, image: Image, operands: Operands) -> list[Answer]:
    """The four values that one thread gets."""
    assert image.sampler
    opcode, modifier, *_, result, coordinate_type = form.split(".")
    result = result.removesuffix("x2")
    doubt = ""

    layers = image.size[2] // 6 if image.cubic else image.size[2]
    (layer,) = operands.get("layer", [0])
    if layer >= layers:
        layer, doubt = layers - 1, "a layer past the last"
    offset = operands.get("shift", [0, 0, 0])[: image.axes]
    row_above_differs = coordinate_type == "s32" or image.sampler.address_modes[1] == "border"
    if not all(-8 <= signed(each) <= 7 for each in offset):
        doubt = "an offset outside -8 to 7"
    elif image.geometry == "1d" and signed(offset[0]) < 0 and row_above_differs:
        # One report has the offset's upper bits move y as well, to the row above.
        doubt = "a negative offset into a 1D texture"
    kept = tuple(signed(each, 6 if opcode == "tld4" else 4) for each in offset)
    fetch = Fetch(image, image.sampler, result, layer, kept, operands.get("sample", [0])[0])

    raw = [operands[name][0] for name in "xyz" if name in operands]
    if coordinate_type == "s32":
        found = _by_index(fetch, modifier, raw, operands)
    else:
        coordinates = [F32.value(bits) for bits in raw]
        if image.cubic:
            if sorted(map(abs, coordinates))[1] == max(map(abs, coordinates)):
                doubt = "a direction between two faces of a cube"
            face, coordinates = cube_face(*coordinates)
            fetch = replace(fetch, plane=6 * layer + face)
        if opcode == "tld4":
            found = _gather(fetch, coordinates, "rgba".index(modifier))
        else:
            found = _by_position(fetch, modifier, coordinates, operands)

    found += _open([0] * (4 - len(found)), "a channel that the texture lacks")
    if "compare" in operands:
        # The driver cannot switch comparison on, nor say what passes.
        found = _rivals(
            "depth compare on an ordinary texture",
            {"ignored": found, "passes": [FORMATS[result].one] * 4, "fails": [0] * 4},
        )
    return _open(found, doubt) if doubt else found


def _by_index(fetch: Fetch, mipmap_mode: str, raw: Sequence[int], operands: Operands) -> list[Answer]:
    """Integer coordinates are neither scaled nor filtered."""
    (level,) = operands.get("lod", [0])
    index = tuple(signed(bits) + shift for bits, shift in zip(raw, fetch.offset, strict=True))
    found = fetch.point(index, level)
    if mipmap_mode == "grad":
        # ptxas emits the same code for both coordinate types, so these small integers act as subnormals.
        rivals = {"read as f32": fetch.point(fetch.offset, 0), "integers": found}
        return _rivals("integer coordinates of tex.grad", rivals)
    if fetch.inside(index, level):
        return found
    return _rivals("integer coordinates out of range", {"zero": [0] * len(found), "address mode": found})


def _by_position(
    fetch: Fetch, mipmap_mode: str, coordinates: Sequence[Fraction], operands: Operands
) -> list[Answer]:
    if not fetch.image.mipmapped or mipmap_mode not in ("level", "grad"):
        return _sample(fetch, coordinates, {0: 256})
    lod = F32.value(operands["lod"][0]) if mipmap_mode == "level" else _rough_lod(fetch.image, operands)
    level, weight = divmod(level_of_detail(fetch.image, lod), 256)
    if fetch.sampler.mipmap_filter == "linear":
        next_level = min(level + 1, len(fetch.image.levels) - 1)
        found = _sample(fetch, coordinates, {next_level: weight, level: 256 - weight})
    else:
        found = _sample(fetch, coordinates, {level + (weight >= 128): 256})
        if weight == 128:
            rivals = {"coarser": found, "finer": _sample(fetch, coordinates, {level: 256})}
            found = _rivals("the nearest mip level at a half", rivals)
    low, high = fetch.sampler.level_range
    return _open(found, "the level that gradients select") if mipmap_mode == "grad" and low < high else found


def _rough_lod(image: Image, operands: Operands) -> Fraction:
    """The logarithm of the longest step in texels. It is only a placeholder for an open answer."""
    steps = [
        abs(F32.value(bits)) * length
        for name in ("dpdx", "dpdy")
        for bits, length in zip(operands[name], image.size[: image.axes], strict=False)
    ]
    return Fraction(floor_log2(max(*steps, Fraction(1))))


def _sample(fetch: Fetch, coordinates: Sequence[Fraction], shares: Mapping[int, int]) -> list[Answer]:
    """`shares` divides 256 among the levels."""
    image, linear = fetch.image, fetch.sampler.filter == "linear"
    positions = {level: fetch.position(coordinates, level) for level in shares}
    if not linear and len(shares) == 1:
        ((level, position),) = positions.items()
        return fetch.point(tuple(map(math.floor, position)), level)
    true = _filter(fetch, positions, shares)
    if image.geometry != "1d" or not linear:
        return true
    # The card filters a 1D texture as a 2D one at y = 0, halfway to the row above, which may be border.
    card = _filter(fetch, {level: [x, Fraction(0)] for level, (x,) in positions.items()}, shares)
    return [_either(*pair, fetch.result) for pair in zip(card, true, strict=True)]


def _filter(
    fetch: Fetch, positions: Mapping[int, Sequence[Fraction]], shares: Mapping[int, int]
) -> list[Answer]:
    image, linear = fetch.image, fetch.sampler.filter == "linear"
    texels = []
    for level, position in positions.items():
        limited = [
            max(HALF, min(each, length - HALF)) if fetch.mode(axis) == "clamp" else each
            for axis, (each, length) in enumerate(zip(position, image.extent(level), strict=False))
        ]
        share = shares[level]
        weights = footprint(limited, share) if linear else {tuple(map(math.floor, position)): share}
        texels += [(weight, fetch.read(index, level)) for index, weight in weights.items()]
    axes = linear * image.axes + (len(shares) > 1)
    measured = image.geometry in ("1d", "2d", "3d") and not image.mipmapped and not any(fetch.offset)
    return [
        blend(
            image, [(weight, raw[channel]) for weight, raw in texels], fetch.result, axes, measured=measured
        )
        for channel in range(image.channels)
    ]


def _gather(fetch: Fetch, coordinates: Sequence[Fraction], channel: int) -> list[Answer]:
    (i, _), (j, _) = map(split, fetch.position(coordinates, 0))
    return [fetch.point(index, 0)[channel] for index in ((i, j + 1), (i + 1, j + 1), (i + 1, j), (i, j))]


def _bits(answer: Answer) -> int:
    return answer.bits if isinstance(answer, Loose) else answer


def _open(found: Sequence[Answer], reason: str) -> list[Answer]:
    """Keeps the reported bits, and allows any others."""
    return [unspecified(_bits(answer), reason, Certainty.UNKNOWN) for answer in found]


def _rivals(question: str, rivals: Mapping[str, Sequence[Answer]]) -> list[Answer]:
    """A rival that is itself loose cannot be listed, and leaves the value open."""
    return [
        _open(column, question)[0]
        if any(isinstance(answer, Loose) for answer in column)
        else unsettled(question, dict(zip(rivals, map(_bits, column), strict=True)))
        for column in zip(*rivals.values(), strict=True)
    ]


def _either(card: Answer, guide: Answer, result: str) -> Answer:
    """The card's bits, in bounds wide enough for the programming guide's answer too."""
    if card == guide or not isinstance(card, Loose) or card.terms.anything:
        return card
    bounds = [*card.values, *(guide.values if isinstance(guide, Loose) else [guide])]
    low, *_, high = sorted(bounds, key=FORMATS[result].rank)
    return within(card.bits, low, high, card.terms.reason, card.terms.certainty)
