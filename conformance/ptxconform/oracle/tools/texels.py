"""Reads the operands of an image probe and the texels of its images."""

from collections.abc import Iterator
from math import prod

from ptxconform.model.answers import Certainty
from ptxconform.model.architecture import SM_90, Architecture
from ptxconform.model.images import Image
from ptxconform.model.probe import Probe
from ptxconform.model.table import TYPE_BYTES

Operands = dict[str, list[int]]


def trials(probe: Probe) -> Iterator[tuple[Image, Operands]]:
    """Each thread's image and the raw bits of its operands. Block i works on image i."""
    columns = {field.name: probe.inputs[field.name].tolist() for field in probe.inputs.layout.fields}
    for row in range(probe.inputs.rows):
        yield probe.images[row // prod(probe.block)], {name: column[row] for name, column in columns.items()}


def seen_on_hopper(architecture: Architecture) -> Certainty:
    """The certainty of a rule that only the H200's recording shows."""
    return Certainty.KNOWN if architecture == SM_90 else Certainty.UNKNOWN


def signed(bits: int, width: int = 32) -> int:
    """The low `width` bits as a two's complement number."""
    half = 1 << width - 1
    return (bits + half) % (2 * half) - half


def limit(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))


def channel_width(image: Image) -> int:
    return 8 * TYPE_BYTES[image.type]


def integer(image: Image, bits: int) -> int:
    return signed(bits, channel_width(image)) if image.type.startswith("s") else bits


def unpack(data: bytes | bytearray, start: int, size: int, count: int) -> list[int]:
    return [int.from_bytes(data[at : at + size], "little") for at in range(start, start + count * size, size)]


def texel(image: Image, level: int, x: int, y: int, z: int, sample: int = 0) -> list[int]:
    """The raw bits of each channel."""
    width, height, _ = image.extent(level)
    index = ((z * height + y) * width + x) * image.samples + sample
    return unpack(image.levels[level], index * image.texel_bytes, TYPE_BYTES[image.type], image.channels)
