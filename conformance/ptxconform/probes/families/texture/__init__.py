"""Probes of tex and tld4. Each block fetches from a texture of its own, one fetch a thread."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ptxconform import census
from ptxconform.model.images import AXES, Image, Sampler
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import Field
from ptxconform.probes import generates
from ptxconform.probes.families.texture import choice
from ptxconform.probes.families.texture.trials import Aim, trials
from ptxconform.probes.tools import image_queries, image_stock
from ptxconform.probes.tools.image_kernel import COORDINATES, geometry_of, image_probe, tabulate, vector

_TRIALS = 32
_THOROUGH_TRIALS = 64
_SECOND_EDITION = ("linear memory", "pitched memory", "least level", "slanted gradients")
"""How the labels of its probes end."""


@dataclass(frozen=True)
class _Fetch:
    """A census row of tex or tld4, taken apart."""

    row: census.Row
    geometry: str
    mipmap_mode: str
    result: str
    coordinate: str
    options: tuple[str, ...]
    """The optional operands that the row has."""


@generates("texture")
def texture(rows: Sequence[census.Row]) -> Iterator[Probe]:
    for row in rows:
        if row.opcode == "istypep":
            yield from image_queries.istypep(row)
        elif row.opcode == "txq":
            yield from image_queries.queries(row)
        else:
            yield from _fetches(_parse(row))


def _parse(row: census.Row) -> _Fetch:
    words = row.form.split(".")
    mode = "gather" if row.opcode == "tld4" else words[1] if words[1] in ("level", "grad") else "base"
    destination, address, tail = re.split(r"[\[\]]", row.example)
    extras = re.findall(r"\{.*?\}|%\w+", tail)[{"level": 1, "grad": 2}.get(mode, 0) :]
    present = {
        "p": "|" in destination,
        "reference": not address.startswith("%"),
        "sampler": address.split("{")[0].count(",") == 2,
        "offset": any(extra.startswith("{") for extra in extras),
        "compare": any(extra.startswith("%") for extra in extras),
    }
    options = tuple(option for option, there in present.items() if there)
    return _Fetch(row, geometry_of(row.form), mode, words[-2].removesuffix("x2"), words[-1], options)


def _fetches(fetch: _Fetch) -> Iterator[Probe]:
    label = ", ".join(fetch.options)
    if "sampler" in fetch.options:
        # Outside independent mode, which the CUDA driver has no samplers for, ptxas takes the sampler for
        # a coordinate. A texture of one texel gives the same answer either way.
        yield _probe(fetch, label, [image_stock.image("2d", fetch.result, Sampler(), size=(1, 1, 1))])
        return
    images = choice.everyday(
        fetch.geometry,
        fetch.result,
        fetch.mipmap_mode,
        integer=fetch.coordinate == "s32",
        blends=fetch.row.opcode == "tex" and "compare" not in fetch.options,
    )
    if "reference" in fetch.options:
        for index, image in enumerate(images):
            yield _probe(fetch, f"{label} {index}", [image_queries.referenced(image)])
        pitched, *_ = choice.outside_arrays(fetch.geometry, fetch.result)
        yield _probe(fetch, f"{label}, pitched memory", [image_queries.referenced(pitched)])
        return
    yield _probe(fetch, label, images)
    if fetch.geometry == "1d" and fetch.coordinate == "s32":
        # On an array these forms fetch only zeros.
        linear = choice.outside_arrays("1d", fetch.result)
        yield _probe(fetch, ", ".join([*fetch.options, "linear memory"]), linear)
    if not fetch.options:
        yield from _topics(fetch)


def _topics(fetch: _Fetch) -> Iterator[Probe]:
    """Rules that all forms share are tried on a few of them."""
    if fetch.row.form == "tex.1d.v4.f32.s32":
        linear, *_ = choice.outside_arrays("1d", fetch.result)
        yield _probe(fetch, "reference, linear memory", [image_queries.referenced(linear)])
    if fetch.row.form == "tex.2d.v4.f32.f32":
        yield _probe(fetch, "pitched memory", choice.outside_arrays("2d", fetch.result))
    if re.fullmatch(r"tex\.grad\.[12]d\.v4\.f32\.f32", fetch.row.form):
        images = choice.graded_levels(fetch.geometry)
        yield _probe(fetch, "slanted gradients", images, _THOROUGH_TRIALS, slanted=True)
    if re.fullmatch(r"tex\.\dd\.v4\.f32\.f32", fetch.row.form):
        for type in ("f32", "f16", "u8"):
            images = choice.filtering(fetch.geometry, type)
            yield _probe(fetch, f"linear {type}", images, _THOROUGH_TRIALS)
    if re.fullmatch(r"tex\.2d\.v4\.\w32\.f32", fetch.row.form):
        for topic, images in choice.rarities(fetch.result).items():
            yield _probe(fetch, topic, images)


def _probe(
    fetch: _Fetch, label: str, images: Sequence[Image], count: int = _TRIALS, *, slanted: bool = False
) -> Probe:
    coordinates = [
        Field(name, "u32" if name in ("layer", "sample") else fetch.coordinate)
        for name in COORDINATES[fetch.geometry]
    ]
    extras = _extra_operands(fetch)
    outputs = [Field("d", fetch.result, 4)]
    held_as = Field("d", "b32", 2) if "f16x2" in fetch.row.form else outputs[0]
    destination = vector(held_as)
    if "p" in fetch.options:
        outputs.append(Field("resident", "pred"))
        destination += "|%resident"
    source = "%handle, %handle" if "sampler" in fetch.options else images[0].reference or "%handle"
    operands = [
        destination,
        f"[{source}, {vector(*coordinates)}]",
        *(f"%{field.name}" if field.name in ("lod", "compare") else vector(field) for field in extras),
    ]
    aim = Aim(
        integer=fetch.coordinate == "s32",
        gathers=fetch.mipmap_mode == "gather",
        gradients=fetch.mipmap_mode == "grad",
        offsets="offset" in fetch.options,
        slanted=slanted,
    )
    probe = image_probe(
        fetch.row,
        label,
        f"{fetch.row.form} {', '.join(operands)};",
        tabulate([*coordinates, *extras], [each for image in images for each in trials(image, aim, count)]),
        outputs,
        images,
        held_as=held_as,
        observation=_observation(fetch),
    )
    return replace(probe, edition=2) if label.endswith(_SECOND_EDITION) else probe


def _observation(fetch: _Fetch) -> Observation:
    if fetch.geometry.endswith("ms") or "sampler" in fetch.options:
        return Observation.MODELLED
    may_give_zeros = (fetch.mipmap_mode, fetch.geometry, fetch.coordinate) == ("grad", "1d", "s32")
    return Observation.RUNS if may_give_zeros and "p" not in fetch.options else Observation.VALUES


def _extra_operands(fetch: _Fetch) -> list[Field]:
    """The operands after the brackets."""
    length = 4 if fetch.geometry in ("3d", "cube", "acube") else AXES[fetch.geometry]
    wanted = {
        Field("lod", fetch.coordinate): fetch.mipmap_mode == "level",
        Field("dpdx", "f32", length): fetch.mipmap_mode == "grad",
        Field("dpdy", "f32", length): fetch.mipmap_mode == "grad",
        Field("shift", "s32", length): "offset" in fetch.options,
        Field("compare", "f32"): "compare" in fetch.options,
    }
    return [field for field, there in wanted.items() if there]
