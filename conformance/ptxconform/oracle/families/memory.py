"""Loads, stores and copies move little-endian bytes. No qualifier of ordering or caching changes them."""

import re
from itertools import zip_longest

from ptxconform.model.answers import miscompiled, or_manual
from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.floats import F32
from ptxconform.oracle.tools.scenarios import (
    Columns,
    Solver,
    as_signed,
    column,
    optional_column,
    relay,
    rows_of,
    unchanged,
    varies,
)


def load(memory: bytes, offset: int, kind: str, register_width: int) -> int:
    """Only a signed type extends its sign into a wider register."""
    width = int(kind[1:])
    bits = int.from_bytes(memory[offset : offset + width // 8], "little")
    return as_signed(bits, width) % (1 << register_width) if kind[0] == "s" else bits


def store(memory: bytes, offset: int, kind: str, register: int) -> bytes:
    """A wider register loses its upper bits."""
    width = int(kind[1:])
    stored = (register % (1 << width)).to_bytes(width // 8, "little")
    return memory[:offset] + stored + memory[offset + len(stored) :]


def copy(memory: bytes, source: bytes, size: int, source_size: int) -> bytes:
    """cp.async writes zeros where its source ends early."""
    return source[:source_size].ljust(size, b"\0") + memory[size:]


def _cells(probe: Probe, name: str) -> list[bytes]:
    return [row.tobytes() for row in probe.inputs[name]]


def _words(memory: bytes) -> list[int]:
    return [load(memory, offset, "b32", 32) for offset in range(0, len(memory), 4)]


def _element(probe: Probe) -> tuple[str, int]:
    """The type and its size in bytes. The tables hold a .b128 as two halves."""
    kind = probe.form.rpartition(".")[2].replace("b128", "b64")
    return kind, int(kind[1:]) // 8


def _loads(probe: Probe) -> Columns:
    (kind, size), result = _element(probe), probe.outputs.field("d")
    values = [
        load(memory, offset + index * size, kind, int(result.type[1:]))
        for memory, offset in zip(_cells(probe, "memory"), column(probe, "offset"), strict=True)
        for index in range(result.count)
    ]
    if probe.form == "ld.param::func.b128":
        reason = "ptxas 13.0 and 13.5 lose the upper half of a .b128 that a function returns"
        return {"d": [miscompiled(half, 0, reason) if at % 2 else half for at, half in enumerate(values)]}
    return {"d": values}


def _stores(probe: Probe) -> Columns:
    registers = probe.inputs["a"].tolist()
    words = _after_storing(probe, registers)
    if _element(probe)[0] == "f32" and probe.inputs.layout.field("a").type == "b64":
        reason = "ptxas 13.0 converts a .b64 register that is stored as .f32, as if it held an integer"
        faulty = _after_storing(probe, [[*map(F32.round, row)] for row in registers])
        return {"memory": [miscompiled(*pair, reason) for pair in zip(words, faulty, strict=True)]}
    return {"memory": words}


def _after_storing(probe: Probe, rows: list[list[int]]) -> list[int]:
    (kind, size), words = _element(probe), []
    for memory, offset, registers in zip(_cells(probe, "memory"), column(probe, "offset"), rows, strict=True):
        for index, register in enumerate(registers):
            memory = store(memory, offset + index * size, kind, register)
        words += _words(memory)
    return words


def _copies(probe: Probe) -> Columns:
    size = int(re.findall(r"\], (\d+)", probe.instruction)[0])
    trials = zip(
        _cells(probe, "memory"),
        _cells(probe, "source"),
        optional_column(probe, "source_size", size),
        optional_column(probe, "ignore", 0),
        strict=True,
    )
    return {
        "memory": [
            word
            for memory, source, source_size, ignore in trials
            for word in _words(copy(memory, source, size, 0 if ignore else source_size))
        ]
    }


def _variable(probe: Probe) -> Columns:
    """The manual completes each short line of an initialiser with zeros. ptxas completes only the whole."""
    elements = rows_of(probe, "initialiser", "given")
    manual = [value if given else 0 for value, given in elements]
    dense = [value for value, given in elements if given]
    reason = "ptxas packs the lines of a nested initialiser densely"
    return {"d": [or_manual(*pair, reason) for pair in zip_longest(dense, manual, fillvalue=0)]}


def _discard(probe: Probe) -> Columns:
    spared = [line[0] for line in probe.inputs["next_line"].tolist()]
    discarded = [
        varies("a discarded line is indeterminate", line[0]) for line in probe.inputs["line"].tolist()
    ]
    return {"discarded": discarded, "spared": spared, "rewritten": spared}


_SCENARIOS: dict[str, Solver] = {
    "load": _loads,
    "store": _stores,
    "copy": _copies,
    "variable": _variable,
    "discard": _discard,
    "unchanged": unchanged,
    "relay": relay,
}


@answers("memory")
def memory(probe: Probe) -> Columns:
    return _SCENARIOS[probe.scenario](probe)
