"""txq, suq and istypep.

The driver loads only the queries of a length. No card can answer the others, so they follow the manual.
"""

from collections.abc import Mapping, Sequence

from ptxconform.model.answers import MANUAL, Answer, Certainty, Loose, Terms, unspecified
from ptxconform.model.architecture import SM_86, Architecture
from ptxconform.model.images import Image
from ptxconform.model.probe import Probe
from ptxconform.oracle.tools.texels import seen_on_hopper, trials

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


def queries(probe: Probe, architecture: Architecture) -> Mapping[str, Sequence[Answer]]:
    name = probe.form.split(".")[-2]
    return {
        "d": [attribute(name, image, operands["lod"][0], architecture) for image, operands in trials(probe)]
    }


def attribute(name: str, image: Image, level: int = 0, architecture: Architecture = SM_86) -> Answer:
    match name:
        case "width" | "height" | "depth":
            axis = ("width", "height", "depth").index(name)
            length = _lengths(image, level)[axis]
            if axis < image.axes:
                return length
            return unspecified(length, "the length of an axis the image lacks", seen_on_hopper(architecture))
        case "channel_data_type":
            return _unknown(_OPENCL_TYPES[image.type], "CUDA's numbers for channel formats")
        case "channel_order":
            return _unknown(_OPENCL_ORDERS[image.channels], "CUDA's numbers for channel formats")
        case "array_size":
            reason = "a cube map array may count cubes or faces"
            return _either(image.layers, image.size[2], reason) if image.layered else 0
        case "num_mipmap_levels":
            return len(image.levels) if image.mipmapped else 0
        case "num_samples":
            return image.samples if image.samples > 1 else 0
        case "memory_layout":
            return _either(0, 1, "a CUDA array may be tiled or linear")
        case "force_unnormalized_coords":
            return _unknown(0, "defined only for a sampler variable")
    return _sampler_attribute(name, image)


def _lengths(image: Image, level: int) -> list[int]:
    """The unit lists the axes, then the count of layers, then zeros. To it, a 1D texture is a 2D one."""
    axes = 2 if image.geometry == "1d" and image.sampler else image.axes
    return [*image.extent(level)[:axes], image.layers * image.layered, 0]


def _sampler_attribute(name: str, image: Image) -> Answer:
    assert image.sampler
    if name == "normalized_coords":
        return int(image.sampler.normalized_coordinates)
    if name == "filter_mode":
        return ("point", "linear").index(image.sampler.filter)
    mode = image.sampler.address_modes[int(name.removeprefix("addr_mode_"))]
    if mode == "clamp":
        to_edge, opengl = map(_ADDRESS_MODES.index, ("clamp_to_edge", "clamp_ogl"))
        return _either(to_edge, opengl, "either of PTX's clamps may be CUDA's")
    return _ADDRESS_MODES.index(mode)


def _either(bits: int, other: int, reason: str) -> Answer:
    if bits == other:
        return bits
    return Loose(bits, Terms(reason, Certainty.UNKNOWN, columns=(MANUAL,)), (other,))


def _unknown(bits: int, reason: str) -> Answer:
    return unspecified(bits, reason, Certainty.UNKNOWN)
