"""txq, suq and istypep. No recording shows any of them, so only what the manual says is graded."""

from collections.abc import Mapping, Sequence

from ptxconform.model.answers import Answer, Certainty, unsettled, unspecified
from ptxconform.model.images import Image
from ptxconform.model.probe import Probe
from ptxconform.oracle.texels import trials

_KINDS = ("ordinary", "texref", "surfref", "samplerref")
_ADDRESS_MODES = ("wrap", "mirror", "clamp_ogl", "clamp_to_edge", "border")
# OpenCL's numbers, the only ones that the manual lists.
_OPENCL_TYPES = dict(
    zip(("s8", "s16", "s32", "u8", "u16", "u32", "f16", "f32"), range(0x10D7, 0x10DF), strict=True)
)
_OPENCL_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}


def istypep(probe: Probe) -> Mapping[str, Sequence[Answer]]:
    asked = probe.form.split(".")[1]
    return {"d": [int(_KINDS[kind] == asked) for (kind,) in probe.inputs["kind"].tolist()]}


def queries(probe: Probe) -> Mapping[str, Sequence[Answer]]:
    name = probe.form.split(".")[-2]
    return {"d": [attribute(name, image, operands["lod"][0]) for image, operands in trials(probe)]}


def attribute(name: str, image: Image, level: int = 0) -> Answer:
    match name:
        case "width" | "height" | "depth":
            axis = ("width", "height", "depth").index(name)
            length = image.extent(level)[axis]
            return length if axis < image.axes else _unknown(length, "the length of an axis the image lacks")
        case "channel_data_type":
            return _unknown(_OPENCL_TYPES[image.type], "CUDA's numbers for channel formats")
        case "channel_order":
            return _unknown(_OPENCL_ORDERS[image.channels], "CUDA's numbers for channel formats")
        case "array_size":
            planes = image.size[2] if image.layered else 0
            cubes = planes // 6 if image.cubic else planes
            return unsettled("the size of a cube map array", {"cubes": cubes, "faces": planes})
        case "num_mipmap_levels":
            return len(image.levels) if image.mipmapped else 0
        case "num_samples":
            return image.samples if image.samples > 1 else 0
        case "memory_layout":
            return unsettled("the layout of a CUDA array", {"tiled": 0, "linear": 1})
        case "force_unnormalized_coords":
            return _unknown(0, "defined only for a sampler variable")
    return _sampler_attribute(name, image)


def _sampler_attribute(name: str, image: Image) -> Answer:
    assert image.sampler
    if name == "normalized_coords":
        return int(image.sampler.normalized_coordinates)
    if name == "filter_mode":
        return ("point", "linear").index(image.sampler.filter)
    mode = image.sampler.address_modes[int(name.removeprefix("addr_mode_"))]
    if mode == "clamp":
        rivals = {rival: _ADDRESS_MODES.index(rival) for rival in ("clamp_to_edge", "clamp_ogl")}
        return unsettled("which of PTX's clamps is CUDA's", rivals)
    return _ADDRESS_MODES.index(mode)


def _unknown(bits: int, reason: str) -> Answer:
    return unspecified(bits, reason, Certainty.UNKNOWN)
