"""Whole registers, for kernels that keep an instruction's operands out of memory: sweeps and programs."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import product
from random import Random

import numpy as np

from ptxconform import census, oracle
from ptxconform.model import values
from ptxconform.model.probe import Probe
from ptxconform.model.table import Bits, Field, Table
from ptxconform.oracle.tools.floats import FORMATS
from ptxconform.probes.tools import elementwise, float_trials, integer_trials
from ptxconform.probes.tools.elementwise import Signature


def width(field: Field) -> int:
    return 1 if field.type == "pred" else 8 * field.size


def are_plain(signature: Signature) -> bool:
    """False where an operand has 8 or 128 bits, which few instructions can read or write."""
    return all(width(field) in (1, 16, 32, 64) for field in (*signature.sources, *signature.results))


def declarations(widths: Mapping[str, int]) -> list[str]:
    """One line for each width. A width of 1 is a predicate."""
    lines = []
    for bits in sorted(set(widths.values())):
        names = ", ".join(f"%{name}" for name in widths if widths[name] == bits)
        lines.append(f".reg .{'pred' if bits == 1 else f'b{bits}'} {names};")
    return lines


def probe(row: census.Row, signature: Signature, registers: Mapping[str, Iterable[int]]) -> Probe:
    """An elementwise probe, given each source as whole registers."""
    columns = {source.name: elements(registers[source.name], source) for source in signature.sources}
    return elementwise.probe(row, signature, columns)


def elements(registers: Iterable[int], field: Field) -> Bits:
    return np.asarray(registers, f"<u{field.size}").view(field.element)


def whole(table: Table, field: Field) -> Bits:
    """A field as one register a row."""
    return np.ascontiguousarray(table[field.name]).view(f"<u{field.size}").ravel()


def draw(rng: Random, field: Field) -> int:
    """An edge value, a neighbour of one, an ordinary value or random bits, in each element."""
    bits = width(field) // field.count
    return sum(_element(rng, field.type, bits) << bits * place for place in range(field.count))


def _element(rng: Random, type: str, bits: int) -> int:
    kind = rng.randrange(8)
    if bits == 1 or kind == 0:
        return rng.getrandbits(bits)
    if kind < 4:
        return rng.choice(edges(type, bits)) ^ (rng.getrandbits(3) if kind == 3 else 0)
    if type not in FORMATS:
        return rng.randrange(2 * bits + 2) if kind == 4 else integer_trials.draw(rng, bits)
    # Short fractions make ties and exact results.
    number = float_trials.scaled(rng, FORMATS[type], *((-30, 66) if kind == 4 else (-4, 3)))
    return number & -1 << rng.randrange(FORMATS[type].fraction_bits) * (kind < 6)


@cache
def edges(type: str, bits: int) -> list[int]:
    if bits == 1:
        return [0, 1]
    return float_trials.edges(FORMATS[type]) if type in FORMATS else integer_trials.edges(bits)


@cache
def open_nans(row: census.Row, signature: Signature) -> tuple[Field, ...]:
    """The results in which the manual allows any NaN. The oracle is asked, with NaNs among the sources."""
    if not any(result.type in values.INFINITY for result in signature.results):
        return ()
    choices = [
        (0, (1 << width(source)) - 1) if source.type in FORMATS else (1,) for source in signature.sources
    ]
    names = [source.name for source in signature.sources]
    columns = dict(zip(names, zip(*product(*choices), strict=True), strict=True))
    leeways = oracle.solve(probe(row, signature, columns)).leeways
    loose = {leeway.field for leeway in leeways if leeway.terms.any_nan}
    return tuple(result for result in signature.results if result.name in loose)


def unify_nans(register: str, field: Field) -> list[str]:
    """Sets every bit of each element that is a NaN. It uses %nan, and %bits16, %bits32 or %bits64."""
    size, bits = width(field), width(field) // field.count
    lines = []
    for shift in range(0, size, bits):
        ones = (1 << bits) - 1
        # gpuocelot misreads a hexadecimal constant of 2^63 or more.
        everything = "-1" if bits == size else hex(ones << shift)
        lines += [
            f"and.b{size} %bits{size}, {register}, {ones >> 1 << shift:#x};",
            f"setp.gt.u{size} %nan, %bits{size}, {values.INFINITY[field.type] << shift:#x};",
            f"@%nan or.b{size} {register}, {register}, {everything};",
        ]
    return lines
