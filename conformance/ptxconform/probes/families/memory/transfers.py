"""ld, ldu and st: each thread reads or changes part of a 16-byte cell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ptxconform.census import Row
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import Field
from ptxconform.probes.tools.cells import OFFSET, Cell, add_offset, space_of, windows_of
from ptxconform.probes.tools.recipe import (
    REGISTER_OF_WIDTH,
    WARP,
    Recipe,
    cache_policy,
    function,
    noise,
    operands,
    passed_over,
    variant,
    word_columns,
    words,
)

_CELL = 16
_ROWS = 2 * WARP
"""Two blocks, so that one block's shared memory cannot pass for the other's."""
_MEMORY = Field("memory", "b32", _CELL // 4)
_WIDTH_OF_REGISTER = {name: width for width, name in REGISTER_OF_WIDTH.items()} | {"%f": 32, "%fd": 64}
_CONTENTS = noise("cells", _ROWS * _MEMORY.count)
_CONSTANT = bytes.fromhex("81c2a3e495d6b7f889caabec9ddebff0")
"""For a cell that all threads share. Every element is negative, so that its extension shows."""
_ECHO = function(
    "(.param .align 16 .b8 copy[16]) echo(.param .align 16 .b8 original[16])",
    "ld.param.v4.b32 {%r0, %r1, %r2, %r3}, [original];",
    "st.param.v4.b32 [copy], {%r0, %r1, %r2, %r3};",
    "ret;",
)
_PARAMETERS = ".param .align 16 .b8 arg[16];\n.param .align 16 .b8 res[16];"


@dataclass(frozen=True)
class _Access:
    """A census example, taken apart."""

    statement: str
    registers: list[str]
    width: int
    """Of a register, in bits."""
    size: int
    """Of the whole access, in bytes."""
    base: str
    displacement: int

    @classmethod
    def of(cls, row: Row) -> "_Access":
        statement = row.example[row.example.index(row.form) :].partition(";")[0] + ";"
        data, address = operands(statement)[:2][:: -1 if row.opcode == "st" else 1]
        registers = data.strip("{}").split(", ")
        element = int(row.form.rpartition(".")[2][1:])
        base, *displacement = re.findall(r"-?[%\w]+", address)
        width = _WIDTH_OF_REGISTER.get(registers[0].rstrip("0123"), element)
        return cls(
            statement, registers, width, element * len(registers) // 8, base, sum(map(int, displacement))
        )

    def field(self, name: str) -> Field:
        used = [register for register in self.registers if register != "_"]
        return Field(name, "b64", 2) if self.width == 128 else Field(name, f"b{self.width}", len(used))

    def offsets(self) -> list[int]:
        if not self.base.startswith("%"):
            return [self.displacement] * _ROWS
        return [place & -self.size for place in noise("offsets", _ROWS, 4)]

    def aim(self, cell: Cell) -> list[str]:
        if not self.base.startswith("%"):
            return []
        pointer = "%a0" if self.base == "%a0" else "%a1"
        lines = cell.aim(pointer)
        if self.size < _CELL:
            lines += [add_offset(pointer)]
        if self.displacement:
            lines += [f"sub.s{64 if pointer == '%a0' else 32} {pointer}, {pointer}, {self.displacement};"]
        return [*lines, "cvt.u16.u32 %h1, %a1;"] if self.base == "%h1" else lines

    def places(self) -> list[tuple[str, int]]:
        """Each register that carries data, and where in its field it belongs."""
        if self.width == 128:
            return [("%d0", 0), ("%d1", 8)]
        named = [register for register in self.registers if register.startswith("%")]
        return [(register, index * self.width // 8) for index, register in enumerate(named)]


def load(row: Row, label: str = "", through: str = "") -> Probe:
    """`through` names a space whose generic address replaces the usual ones."""
    if ".unified" in row.example:
        # ptxas adds the base of a table of .unified variables to the address, and sm_86 can have none.
        return passed_over(row)
    access = _Access.of(row)
    cell = Cell((through,) if through else windows_of(row.form), _CELL, WARP, written=False)
    contents, offsets = list(_CONTENTS), access.offsets()
    before, preamble, argument = [*cell.fill(), *access.aim(cell)], [], b""
    if through:
        before += [f"cvta.{through}.u64 %a0, %a0;"]
    if access.base == "res":
        preamble = [_ECHO]
        before = [
            _PARAMETERS,
            "ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [in.memory];",
            "st.param.v4.b32 [arg], {%r4, %r5, %r6, %r7};",
            "call (res), echo, (arg);",
        ]
    elif access.base == "gvar" or cell.windows[0] in ("const", "param"):
        contents = [int.from_bytes(_CONSTANT[at : at + 4], "little") for at in range(0, _CELL, 4)] * _ROWS
        if cell.windows[0] == "param":
            argument = _CONSTANT
        else:
            space = cell.windows[0]
            preamble = [f".{space} .align 16 .b8 {space[0]}var[16] = {{{', '.join(map(hex, _CONSTANT))}}};"]
    elif row.opcode == "ldu":
        # All the threads of a block read the cell of its first one.
        firsts = [index - index % WARP for index in range(_ROWS)]
        contents = [word for first in firsts for word in _CONTENTS[4 * first : 4 * first + 4]]
        offsets = [offsets[first] for first in firsts]
        before += ["mul.wide.u32 %d5, %thread, in.stride;", "sub.s64 %a0, %a0, %d5;"]
    body = [
        *before,
        cache_policy(access.statement),
        access.statement,
        "mov.b128 {%d0, %d1}, %q0;" if access.width == 128 else "",
        *(f"st.global.b{min(access.width, 64)} [out.d+{at}], {name};" for name, at in access.places()),
    ]
    return Recipe(
        body,
        {_MEMORY: contents, OFFSET: offsets, **cell.window_column(_ROWS)},
        [access.field("d")],
        "load",
        label,
        block=1 if access.base == "svar" else WARP,
        preamble=preamble,
        argument=argument,
    ).probe(row, access.statement)


def further_loads(rows: Sequence[Row]) -> Iterator[Probe]:
    """What no census row shows: extension in every space, the constant window and a wrapping address."""
    row = rows[0]
    *modifiers, kind = row.form.split(".")
    if kind[1:] in ("16", "32"):
        narrow, wide = ("%h", "%r") if kind[1:] == "16" else ("%f" if kind == "f32" else "%r", "%d")
        widened = variant(row, narrow, wide)
        if widened not in rows:
            yield load(widened, "widened")
    yield from (load(each, "by-register") for each in by_register(rows))
    if modifiers in (["ld"], ["ld", "v2"], ["ld", "v4"]):
        yield load(row, "constant-window", through="const")
    if row.form == "ld.shared.b32":
        yield load(variant(row, "[%a1]", "[%a1+65536]"), "wrapping")
    if row.form == "ld.global.u32":
        yield _misaligned(row)


def by_register(rows: Sequence[Row]) -> list[Row]:
    """A generic access to a local variable's name is right too, so only an address in a register tells."""
    changed = variant(rows[0], "[lvar]", "[%a0]")
    return [] if changed in rows else [changed]


def _misaligned(row: Row) -> Probe:
    """The manual requires alignment, and cuda.h documents CUDA_ERROR_MISALIGNED_ADDRESS for its lack."""
    body = ["mov.u64 %a0, %in;", add_offset("%a0"), row.example, "st.global.u32 [out.d], %r0;"]
    inputs = word_columns(a=noise("a", WARP), offset=(2 * (lane == 13) for lane in range(WARP)))
    return Recipe(body, inputs, words("d"), "unchanged", "misaligned", observation=Observation.TRAPS).probe(
        row
    )


def store(row: Row, label: str = "") -> Probe:
    access = _Access.of(row)
    cell = Cell(windows_of(row.form), _CELL, WARP, written=True)
    value, width = access.field("a"), min(access.width, 64)
    values = (
        noise("stored", _ROWS * value.count, width) if access.places() else [int(access.registers[0])] * _ROWS
    )
    under_test = [
        *(f"ld.global.b{width} {name}, [in.a+{at}];" for name, at in access.places()),
        "mov.b128 %q0, {%d0, %d1};" if access.width == 128 else "",
        cache_policy(access.statement),
        access.statement,
    ]
    recipe = Recipe(
        [*cell.fill(), *access.aim(cell), *under_test, *cell.read_back()],
        {_MEMORY: _CONTENTS, OFFSET: access.offsets(), value: values, **cell.window_column(_ROWS)},
        [_MEMORY],
        "store",
        label,
        block=WARP,
    )
    if space_of(row.form) == "param":
        recipe = replace(recipe, body=_pass_to_function(under_test, access.size), preamble=[_ECHO])
    return recipe.probe(row, access.statement)


def _pass_to_function(under_test: list[str], size: int) -> list[str]:
    """The rest of the argument is stored first, so that a store that is too wide spoils it."""
    lines = [_PARAMETERS]
    for start in (1, 2, 4, 8):
        if start >= size:
            carrier = REGISTER_OF_WIDTH[max(16, 8 * start)] + "4"
            lines += [
                f"ld.global.b{8 * start} {carrier}, [in.memory+{start}];",
                f"st.param.b{8 * start} [arg+{start}], {carrier};",
            ]
    return [
        *lines,
        *under_test,
        "call (res), echo, (arg);",
        "ld.param.v4.b32 {%r4, %r5, %r6, %r7}, [res];",
        "st.global.v4.b32 [out.memory], {%r4, %r5, %r6, %r7};",
    ]
