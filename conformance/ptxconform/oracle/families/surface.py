"""suld, sust and sured. The out-of-range policies follow raw results published for an RTX 3060."""

from collections.abc import Mapping, Sequence
from math import prod

from ptxconform.model.answers import Answer, or_manual, unspecified
from ptxconform.model.images import Image
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import TYPE_BYTES
from ptxconform.oracle import answers_by_generation
from ptxconform.oracle.generations import Generation
from ptxconform.oracle.tools import image_queries
from ptxconform.oracle.tools.floats import F16, F32
from ptxconform.oracle.tools.texels import Operands, channel_width, limit, signed, trials, unpack


@answers_by_generation("surface")
def surface(probe: Probe, generation: Generation) -> Mapping[str, Sequence[Answer]]:
    if probe.opcode == "suq":
        return image_queries.queries(probe, generation.architecture)
    (output,) = probe.outputs.fields
    if probe.observation is Observation.TRAPS:
        return {output.name: [unspecified(0, "the launch fails")] * (probe.inputs.rows * output.count)}
    threads = [operands for _, operands in trials(probe)]
    if probe.opcode == "suld":
        (image,) = probe.images
        return {
            "d": [each for operands in threads for each in load(probe.form, image, operands, output.count)]
        }
    # The threads read the texels back in the order in which they are stored.
    store, size = store_formatted if probe.form.startswith("sust.p") else write, prod(probe.block)
    texels: list[Answer] = []
    for block, image in enumerate(probe.images):
        writers = [operands for operands in threads[block * size :][:size] if operands["writes"][0]]
        texels += store(probe.form, image, writers)
    return {"texel": texels}


def locate(form: str, image: Image, operands: Operands, size: int) -> int | None:
    """Where an access of `size` bytes starts in the image, or None if it is dropped."""
    _, addressing, *_, policy = form.split(".")
    width, height, depth = image.size
    row_bytes = width * image.texel_bytes
    x, y, z = (signed(operands.get(name, [0])[0]) for name in "xyz")
    wanted = (x * size if addressing == "p" else x, y, operands.get("layer", [z])[0])
    lasts = ((row_bytes // size - 1) * size, height - 1, depth - 1)
    x, y, z = (limit(each, 0, last) for each, last in zip(wanted, lasts, strict=True))
    if (x, y, z) != wanted and policy != "clamp":
        if policy == "trap":
            raise ValueError(f"{form} traps at {wanted}")
        return None
    return (z * height + y) * row_bytes + x


def load(form: str, image: Image, operands: Operands, count: int) -> list[int]:
    size = _element_bytes(form)
    start = locate(form, image, operands, size * count)
    return [0] * count if start is None else unpack(image.levels[0], start, size, count)


def write(form: str, image: Image, writers: Sequence[Operands]) -> Sequence[Answer]:
    """Every channel of the image after unformatted stores or reductions."""
    data, size = bytearray(image.levels[0]), _element_bytes(form)
    for operands in writers:
        values = operands["c"]
        start = locate(form, image, operands, size * len(values))
        if start is None:
            continue
        if form.startswith("sured"):
            values = [_reduce(form, image, unpack(data, start, size, 1)[0], values[0])]
        data[start : start + size * len(values)] = b"".join(each.to_bytes(size, "little") for each in values)
    return _channels(image, data)


def store_formatted(form: str, image: Image, writers: Sequence[Operands]) -> Sequence[Answer]:
    """Every channel of the image after sust.p."""
    channels: list[Answer] = [*_channels(image, image.levels[0])]
    missing = unspecified(0, "a channel that the store has no value for")
    for operands in writers:
        start = locate(form, image, operands, image.texel_bytes)
        if start is not None:
            values = [*(_convert(image, bits) for bits in operands["c"]), *[missing] * 3]
            first = start // TYPE_BYTES[image.type]
            channels[first : first + image.channels] = values[: image.channels]
    return channels


def _element_bytes(form: str) -> int:
    return TYPE_BYTES[form.split(".")[-2]]


def _channels(image: Image, data: bytes | bytearray) -> list[int]:
    size = TYPE_BYTES[image.type]
    return unpack(data, 0, size, len(data) // size)


def _reduce(form: str, image: Image, old: int, new: int) -> int:
    _, addressing, operation, _, type, _ = form.split(".")
    width = 8 * TYPE_BYTES[type]
    if (image.type if addressing == "p" else type).startswith("s"):
        old, new = signed(old, width), signed(new, width)
    results = {
        "add": old + new,
        "min": min(old, new),
        "max": max(old, new),
        "and": old & new,
        "or": old | new,
    }
    return results[operation] % (1 << width)


def _convert(image: Image, bits: int) -> Answer:
    """The manual does not say how a value that does not fit is converted, so the usual other way passes."""
    width = channel_width(image)
    if width == 32:
        return bits
    if image.type == "f16":
        value = F32.value(bits)
        return or_manual(F16.round(value, "rz"), F16.round(value), "sust.p rounds to f16 toward zero")
    if image.type.startswith("s"):
        saturated = limit(signed(bits), -(1 << width - 1), (1 << width - 1) - 1)
    else:
        saturated = min(bits, (1 << width) - 1)
    return or_manual(saturated % (1 << width), bits % (1 << width), "sust.p saturates an integer")
