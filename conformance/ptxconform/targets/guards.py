"""Known bytes on both sides of each buffer, which show a write outside it."""

import random

import numpy as np

from ptxconform.model.probe import Launch
from ptxconform.targets.base import LaunchError

GUARD_BYTES = 4096
"""A multiple of the buffers' alignment."""

# All four differ, so that a copy that overruns both buffers shows. No byte is 0 or 255, which are often written.
_BEFORE_INPUT, _AFTER_INPUT, _BEFORE_OUTPUT, _AFTER_OUTPUT = (
    bytes(random.Random(seed).choices(range(1, 255), k=GUARD_BYTES)) for seed in range(4)
)


class StrayOutput(bytes):
    """The output of a launch that also wrote where it must not. It can still be graded."""

    where: str


class StrayWriteError(LaunchError):
    """For callers that have no use for the output of such a launch."""


def guarded(launch: Launch) -> tuple[bytes, bytes]:
    """The input and the output, each between its guards."""
    return (
        b"".join((_BEFORE_INPUT, launch.input, _AFTER_INPUT)),
        b"".join((_BEFORE_OUTPUT, launch.output, _AFTER_OUTPUT)),
    )


def output_of(launch: Launch, input: bytes, output: bytes) -> bytes:
    """The output without its guards, given what the launch made of the two guarded buffers."""
    inside = slice(GUARD_BYTES, -GUARD_BYTES)
    places = [
        *_broken_guards("output", output, _BEFORE_OUTPUT, _AFTER_OUTPUT),
        *_broken_guards("input", input, _BEFORE_INPUT, _AFTER_INPUT),
    ]
    if not launch.input_is_scratch and not input.startswith(launch.input, GUARD_BYTES):
        places.append(f"wrote to the input, at byte {_first_change(launch.input, input[inside])}")
    if not places:
        return output[inside]
    spoiled = StrayOutput(output[inside])
    spoiled.where = "; ".join(places)
    return spoiled


def strayed(output: bytes) -> str:
    """Where the launch wrote and must not have, or ""."""
    return output.where if isinstance(output, StrayOutput) else ""


def unless_strayed(output: bytes) -> bytes:
    if where := strayed(output):
        raise StrayWriteError(where)
    return output


def _broken_guards(name: str, buffer: bytes, before: bytes, after: bytes) -> list[str]:
    """Bytes are counted from the start of the buffer itself."""
    places, size = [], len(buffer) - 2 * GUARD_BYTES
    if not buffer.startswith(before):
        byte = _first_change(before, buffer[:GUARD_BYTES]) - GUARD_BYTES
        places.append(f"wrote before the start of the {name}, at byte {byte}")
    if not buffer.endswith(after):
        byte = size + _first_change(after, buffer[-GUARD_BYTES:])
        places.append(f"wrote past the end of the {name}, at byte {byte} of a buffer of {size}")
    return places


def _first_change(old: bytes, new: bytes) -> int:
    return int((np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8)).argmax())
