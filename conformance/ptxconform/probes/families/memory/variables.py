"""Module variables: typed initialisers, the zeros that complete them, pointers, and dynamic shared memory."""

import re
from collections.abc import Iterator

from ptxconform.census import Row
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field
from ptxconform.probes.tools.recipe import WARP, Recipe, noise, operands, word_columns, words

_LINES, _COLUMNS = 4, 4
_GIVEN = (4, 2, 1)
"""How many elements the initialiser gives for each line of the array. It omits the last line."""


def probes(row: Row) -> Iterator[Probe]:
    if re.fullmatch(r"ld\.(global|const)\.[usbf](8|16|32|64)", row.form):
        yield _initialised(row)
    if row.form in ("ld.global.u64", "ld.const.u64"):
        yield _pointers(row)
    if row.form == "ld.shared.u32":
        yield _dynamic(row)


def _initialised(row: Row) -> Probe:
    _, space, kind = row.form.split(".")
    width, register = int(kind[1:]), operands(row.example)[0]
    values = noise("initialisers", _LINES * _COLUMNS, width)
    if kind[0] == "f":
        values = tuple(value & ~(1 << width - 2) for value in values)  # finite
    lines = [values[line * _COLUMNS :][:count] for line, count in enumerate(_GIVEN)]
    initialiser = ", ".join("{" + ", ".join(_literal(value, kind) for value in line) + "}" for line in lines)
    given = [int(column < count) for count in (*_GIVEN, 0) for column in range(_COLUMNS)]
    instruction = f"{row.form} {register}, [%a0];"
    return Recipe(
        [
            "mov.u64 %a0, table;",
            f"mad.wide.u32 %a0, %thread, {width // 8}, %a0;",
            instruction,
            f"st.global.b{width} [out.d], {register};",
        ],
        {Field("initialiser", kind): values, **word_columns(given=given)},
        [Field("d", kind)],
        "variable",
        "initialised",
        preamble=[f".{space} .{kind} table[{_LINES}][{_COLUMNS}] = {{{initialiser}}};"],
    ).probe(row, instruction)


def _literal(bits: int, kind: str) -> str:
    width = int(kind[1:])
    if kind[0] == "f":
        return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
    if kind[0] == "s":
        return str(bits - (bits >> width - 1 << width))
    return hex(bits)


def _pointers(row: Row) -> Probe:
    """A table of addresses of elements of two variables, and of one that has no initialiser."""
    space = row.form.split(".")[1]
    values = noise("pointed at", 4)
    instruction = f"{row.form} %d0, [%a0];"
    return Recipe(
        [
            "mov.u64 %a0, pointers;",
            "mad.wide.u32 %a0, %thread, 8, %a0;",
            instruction,
            "ld.u32 %r0, [%d0];",
            "st.global.u32 [out.d], %r0;",
        ],
        word_columns(initialiser=[*values, 0], given=[1, 1, 1, 1, 0]),
        words("d"),
        "variable",
        "pointers",
        preamble=[
            f".global .u32 first[] = {{{values[1]}, {values[0]}}};",
            f".const .u32 second[] = {{{values[2]}, {values[3]}}};",
            ".global .u32 blank;",
            f".{space} .u64 pointers[] = "
            "{generic(first)+4, generic(first), generic(second), generic(second)+4, generic(blank)};",
        ],
    ).probe(row, instruction)


def _dynamic(row: Row) -> Probe:
    """Dynamic shared memory lies clear of the static variables."""
    return Recipe(
        [
            f".shared .align 4 .b8 fixed[{4 * WARP}];",
            "ld.global.u32 %r1, [in.a];",
            "mov.u32 %a1, dynamic;",
            "mad.lo.u32 %a1, %thread, 4, %a1;",
            "st.shared.u32 [%a1], %r1;",
            "mov.u32 %r2, fixed;",
            "mad.lo.u32 %r2, %thread, 4, %r2;",
            "st.volatile.shared.u32 [%r2], %thread;",
            "bar.sync 0;",
            row.example,
            "st.global.u32 [out.d], %r0;",
        ],
        word_columns(a=noise("a", 2 * WARP)),
        words("d"),
        "unchanged",
        "dynamic",
        block=WARP,
        preamble=[".extern .shared .align 4 .b8 dynamic[];"],
        shared=4 * WARP,
    ).probe(row)
