"""Probes of txq, suq and istypep, which ask about an image instead of reading it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptxconform import census
from ptxconform.model.images import Image, Sampler
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import Field
from ptxconform.probes.tools.image_kernel import image_probe, tabulate
from ptxconform.probes.tools.image_stock import image

# The unit gives these. ptxas reads any other attribute from a table that the CUDA driver does not provide.
_LOADABLE = ("width", "height", "depth")


def referenced(bound: Image) -> Image:
    """Drops the border colour, which cuda.bindings cannot give to a reference."""
    sampler = bound.sampler and replace(bound.sampler, border=Sampler().border)
    return replace(bound, sampler=sampler, reference="picture")


def queries(row: census.Row) -> Iterator[Probe]:
    """A reference names one image, so its row gets several probes. Of those images only the first is 3D."""
    query = row.form.split(".")[-2]
    observation = Observation.VALUES if query in _LOADABLE else Observation.UNLOADABLE
    images = _textures() if row.opcode == "txq" else _surfaces()
    if "[%" not in row.example:
        for each in images[: 1 if query == "depth" else 3]:
            yield _query(row, f"reference {each.geometry}", [referenced(each)], observation)
        return
    yield _query(row, "", images, observation)
    if query == "num_samples":
        multisampled = [image(geometry, "u8", Sampler(), channels=1) for geometry in ("2dms", "a2dms")]
        yield _query(row, "multisample", multisampled, observation)


def istypep(row: census.Row) -> Iterator[Probe]:
    kinds = ["texref", "surfref"]
    if not row.form.endswith("samplerref"):
        yield _istypep(row, "", kinds, Observation.VALUES)
        return
    yield replace(_istypep(row, "no sampler", kinds, Observation.VALUES), edition=2)
    # A sampler variable needs independent mode. The CUDA driver has no samplers, and refuses this module.
    probe = _istypep(row, "", [*kinds, "samplerref"], Observation.UNLOADABLE)
    yield replace(probe, ptx=probe.ptx.replace(".target sm_86", ".target sm_86, texmode_independent"))


def _istypep(row: census.Row, label: str, kinds: Sequence[str], observation: Observation) -> Probe:
    """Asks about the address of each kind of opaque variable, and about an ordinary address."""
    choose = [".reg .pred %chosen;", ".reg .u64 %address;", "mov.u64 %address, %in;"]
    for number, kind in enumerate(kinds, 1):
        choose += [f"setp.eq.u32 %chosen, %kind, {number};", f"@%chosen mov.u64 %address, a_{kind};"]
    return image_probe(
        row,
        label,
        f"{row.form} %d, %address;",
        tabulate([Field("kind", "u32")], [{"kind": number} for number in range(len(kinds) + 1)]),
        [Field("d", "pred")],
        [],
        before=choose,
        preamble=[f".global .{kind} a_{kind};" for kind in kinds],
        observation=observation,
    )


def _query(row: census.Row, label: str, images: Sequence[Image], observation: Observation) -> Probe:
    by_level = ".level." in row.form
    levels = range(4 if by_level else 1)
    trials = [{"lod": min(level, len(each.levels) - 1)} for each in images for level in levels]
    instruction = f"{row.form} %d, [{images[0].reference or '%handle'}]{', %lod' if by_level else ''};"
    inputs = tabulate([Field("lod", "s32")], trials)
    return image_probe(row, label, instruction, inputs, [Field("d", "u32")], images, observation=observation)


def _textures() -> list[Image]:
    def sampler(x: str, y: str, z: str, filter: str = "point") -> Sampler:
        return Sampler((x, y, z), filter, normalized_coordinates=True, level_range=(0.0, 3.0))

    return [
        image("3d", "u8", sampler("wrap", "mirror", "border"), channels=1, size=(13, 6, 9), mipmapped=True),
        image("a2d", "f16", sampler("border", "wrap", "mirror", "linear"), channels=2),
        image("2d", "f32", Sampler(filter="linear")),
        image("1d", "s32", Sampler(), channels=1),
        image("3d", "s16", sampler("mirror", "border", "wrap"), channels=2),
        image("a1d", "u16", sampler("wrap", "wrap", "wrap"), mipmapped=True),
        image("cube", "u32", sampler("clamp", "clamp", "clamp"), channels=1, mipmapped=True),
        image("acube", "s8", sampler("clamp", "clamp", "clamp")),
    ]


def _surfaces() -> list[Image]:
    return [
        image("3d", "u8"),
        image("a2d", "f16", channels=2),
        image("2d", "f32"),
        image("1d", "s32", channels=1),
        image("a1d", "u16", channels=1),
    ]
