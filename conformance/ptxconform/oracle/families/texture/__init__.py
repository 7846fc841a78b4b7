"""tex and tld4.

A rule is known for sm_86 where a report on an RTX 3060, or the code that ptxas emits for sm_86, gives it.
One that only the H200's recording shows is expected of sm_86 too, but is not known there.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from ptxconform.model.answers import MANUAL, Answer, Certainty, Loose, unsettled
from ptxconform.model.architecture import SM_86, SM_90, Architecture
from ptxconform.model.images import Image, Sampler
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers_by_generation
from ptxconform.oracle.families.texture import levels
from ptxconform.oracle.families.texture.addressing import (
    HALF,
    Index,
    address,
    cube_face,
    footprint,
    scale,
    split,
)
from ptxconform.oracle.families.texture.leeway import allow, leave_open
from ptxconform.oracle.families.texture.values import blend, border, convert
from ptxconform.oracle.generations import Generation
from ptxconform.oracle.tools import image_queries
from ptxconform.oracle.tools.floats import F32, FORMATS
from ptxconform.oracle.tools.texels import Operands, limit, seen_on_hopper, signed, texel, trials

_NOT_LINEAR_MEMORY = "a 1D array gives zero to the fetch for linear memory"


@dataclass(frozen=True)
class Fetch:
    """One thread's view of a texture, once its layer and face are chosen."""

    image: Image
    sampler: Sampler
    result: str
    plane: int
    offset: tuple[int, ...]
    sample: int
    architecture: Architecture

    @property
    def zeros(self) -> list[Answer]:
        return [0] * self.image.channels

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
            return leave_open(found, "wrap and mirror with unnormalized coordinates")
        coloured = any(self.sampler.border) and self.image.type != "f32"
        if coloured and self.read(index, level) == border(self.image):
            return leave_open(found, "the conversion of a border colour")
        return found


@answers_by_generation("texture")
def texture(probe: Probe, generation: Generation) -> Mapping[str, Sequence[Answer]]:
    if probe.opcode == "istypep":
        return image_queries.istypep(probe)
    if probe.opcode == "txq":
        return image_queries.queries(probe, generation.architecture)
    fetches = [look_up(probe.form, *trial, generation.architecture) for trial in trials(probe)]
    return {"d": [each for found in fetches for each in found], "resident": [1] * probe.inputs.rows}


def look_up(form: str, image: Image, operands: Operands, architecture: Architecture = SM_86) -> list[Answer]:
    """The four values that one thread gets."""
    assert image.sampler
    opcode, modifier, *_, result, coordinate_type = form.split(".")
    result = result.removesuffix("x2")
    (layer,), (sample,) = operands.get("layer", [0]), operands.get("sample", [0])
    offset = operands.get("shift", [0, 0, 0])[: image.axes]
    kept = tuple(signed(each, 6 if opcode == "tld4" else 4) for each in offset)
    if image.geometry == "1d":
        # ptxas does not mask a lone offset, so its next four bits are taken for that of y.
        kept += (signed(offset[0] >> 4, 4),)
    fetch = Fetch(image, image.sampler, result, min(layer, image.layers - 1), kept, sample, architecture)

    raw = [operands[name][0] for name in "xyz" if name in operands]
    if coordinate_type == "f32":
        found = _by_position(fetch, modifier, [F32.value(bits) for bits in raw], operands)
    elif modifier == "grad":
        found = _by_index_with_gradients(fetch, raw, operands)
    else:
        found = _by_index(fetch, modifier, raw, operands)
        if layer >= image.layers:
            found = found if modifier == "level" else fetch.zeros
            found = leave_open(found, "a layer past the last", seen_on_hopper(architecture))

    found += leave_open([0] * (4 - len(found)), "a channel that the texture lacks")
    if "compare" in operands:
        found = _compare(fetch, modifier, found)
    if layer >= image.layers:
        return leave_open(found, "a layer past the last")
    if not all(-8 <= signed(each) <= 7 for each in offset):
        return leave_open(found, "an offset outside -8 to 7")
    return found


def _compare(fetch: Fetch, mipmap_mode: str, found: list[Answer]) -> list[Answer]:
    """The driver cannot switch comparison on, nor say what passes, so the operand has no effect."""
    outcomes: list[list[Answer]] = [[FORMATS[fetch.result].one] * 4, [0] * 4]
    if fetch.architecture == SM_90 and mipmap_mode == "grad" and fetch.image.geometry == "1d":
        # For sm_86 ptxas drops the operand. For sm_90 it calls a routine of the driver, which gives zeros.
        return allow([0] * 4, [found, *outcomes], fetch.result, "tex.grad.1d gives zero to a depth compare")
    return allow(found, outcomes, fetch.result, "a depth compare is ignored")


def _index(fetch: Fetch, raw: Sequence[int]) -> Index:
    return tuple(signed(bits) + shift for bits, shift in zip(raw, fetch.offset, strict=False))


def _by_index(fetch: Fetch, mipmap_mode: str, raw: Sequence[int], operands: Operands) -> list[Answer]:
    """Integer coordinates are neither scaled nor filtered, and the address mode is not applied to them."""
    image, index, (level,) = fetch.image, _index(fetch, raw), operands.get("lod", [0])
    manual, on_hopper = fetch.point(index, level), seen_on_hopper(fetch.architecture)
    if image.geometry == "1d" and image.memory == "array":
        # The driver makes such an array 2D, and the unit gives nothing to a fetch of another geometry.
        return allow(fetch.zeros, [manual], fetch.result, _NOT_LINEAR_MEMORY, on_hopper)
    if fetch.inside(index, level):
        return manual
    if mipmap_mode != "level":
        return allow(fetch.zeros, [manual], fetch.result, "integer coordinates out of range give zero")
    # ptxas sets the instruction's clamp flag where there is a level.
    lasts = [length - 1 for length in image.extent(level)]
    nearest = fetch.point(
        tuple(limit(each, 0, last) for each, last in zip(index, lasts, strict=False)), level
    )
    if image.memory == "linear":
        return allow(
            nearest, [fetch.zeros], fetch.result, "tex.level outside linear memory", Certainty.UNKNOWN
        )
    return allow(nearest, [manual], fetch.result, "tex.level clamps integer coordinates", on_hopper)


def _by_index_with_gradients(fetch: Fetch, raw: Sequence[int], operands: Operands) -> list[Answer]:
    """ptxas does not convert the integers, so small ones act as subnormals. A NaN acts as 0."""
    manual = fetch.point(_index(fetch, raw), 0)
    if fetch.image.geometry == "1d" and fetch.image.memory == "array":
        return allow(
            fetch.zeros, [manual], fetch.result, _NOT_LINEAR_MEMORY, seen_on_hopper(fetch.architecture)
        )
    coordinates = [F32.value(bits if F32.is_finite(bits) else 0) for bits in raw]
    if fetch.image.memory == "array":
        found = _by_position(fetch, "grad", coordinates, operands)
        return allow(found, [manual], fetch.result, "tex.grad reads integer coordinates as f32")
    # This is a filtering instruction, and no source says whether one can read linear memory at all.
    found = fetch.point((math.floor(coordinates[0]) + fetch.offset[0],), 0)
    return [
        leave_open([card], "the conversion of a texel that tex.grad may not reach", Certainty.UNKNOWN)[0]
        if isinstance(card, Loose) or isinstance(named, Loose)
        else unsettled("tex.grad on linear memory", {"read as f32": card, "zero": 0, MANUAL: named})
        for card, named in zip(found, manual, strict=True)
    ]


def _by_position(fetch: Fetch, modifier: str, place: Sequence[Fraction], operands: Operands) -> list[Answer]:
    """`modifier` is the mipmap mode of tex, or the channel of tld4."""
    coordinates = place
    if fetch.image.cubic:
        face, coordinates = cube_face(*place)
        fetch = replace(fetch, plane=6 * fetch.plane + face)
    if modifier in tuple("rgba"):
        found = _gather(fetch, coordinates, "rgba".index(modifier))
    elif fetch.image.mipmapped:
        found = _mipmap(fetch, modifier, place, coordinates, operands)
    else:
        found = _sample(fetch, coordinates, {0: 256})
    if fetch.image.cubic and sorted(map(abs, place))[1] == max(map(abs, place)):
        return leave_open(found, "a direction between two faces of a cube")
    return found


def _mipmap(
    fetch: Fetch, mode: str, place: Sequence[Fraction], coordinates: Sequence[Fraction], operands: Operands
) -> list[Answer]:
    """`place` is the coordinates as given. On a cube, `coordinates` are those within the face."""
    image, certainty = fetch.image, Certainty.KNOWN
    if mode == "level":
        detail = levels.of_operand(F32.value(operands["lod"][0]))
        reason = "the nearest mip level at a half is the coarser"
        others = [levels.shares(image, detail - (fetch.sampler.mipmap_filter == "point"))]
    elif mode == "grad":
        dpdx, dpdy = ([F32.value(bits) for bits in operands[name]] for name in ("dpdx", "dpdy"))
        detail = levels.of_gradients(image, place, dpdx, dpdy)
        reason = "the manual does not say how gradients select a level"
        # Any measure of length stays within a level of the card's, except over the edge of a cube.
        reach = len(image.levels) if image.cubic else 1
        others = [levels.shares(image, detail + 256 * step) for step in range(-reach, reach + 1)]
        error = levels.GRADIENT_ERROR
        if levels.shares(image, detail - error) != levels.shares(image, detail + error):
            certainty = Certainty.UNKNOWN
    else:
        detail, others = levels.FINEST, [{0: 256}]
        reason = "the sampler's least level holds for a fetch that names none"
    card = levels.shares(image, detail)
    allowed = [_sample(fetch, coordinates, shares) for shares in others if shares != card]
    return allow(_sample(fetch, coordinates, card), allowed, fetch.result, reason, certainty)


def _sample(fetch: Fetch, coordinates: Sequence[Fraction], shares: Mapping[int, int]) -> list[Answer]:
    """`shares` divides 256 among the levels."""
    true = _read(fetch, coordinates, shares)
    if fetch.image.geometry != "1d":
        return true
    # The card takes a 1D texture for a 2D one at y = 0, halfway to the row above, which may be border.
    card = _read(fetch, [*coordinates, Fraction(0)], shares)
    return allow(card, [true], fetch.result, "a 1D texture is fetched as a 2D one")


def _read(fetch: Fetch, coordinates: Sequence[Fraction], shares: Mapping[int, int]) -> list[Answer]:
    positions = {level: fetch.position(coordinates, level) for level in shares}
    if fetch.sampler.filter == "linear" or len(shares) > 1:
        return _filter(fetch, positions, shares)
    ((level, position),) = positions.items()
    return fetch.point(tuple(map(math.floor, position)), level)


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
    return [
        blend(image, [(weight, raw[channel]) for weight, raw in texels], fetch.result, axes)
        for channel in range(image.channels)
    ]


def _gather(fetch: Fetch, coordinates: Sequence[Fraction], channel: int) -> list[Answer]:
    (i, _), (j, _) = map(split, fetch.position(coordinates, 0))
    return [fetch.point(index, 0)[channel] for index in ((i, j + 1), (i + 1, j + 1), (i + 1, j), (i, j))]
