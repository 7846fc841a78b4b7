"""Probes of mov, cvta and isspacep on addresses, handles and constants.

An address is never stored, since no two machines agree on it. The kernel stores what the address leads to.
As a rule a block has one thread, whose `index` picks a word of a variable or one of several spaces.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ptxconform import census
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import Field, Layout, Table
from ptxconform.probes.tools import scalar
from ptxconform.probes.tools.cells import OFFSET, Cell, add_offset, space_of
from ptxconform.probes.tools.kernel import find_row, module, seeded
from ptxconform.probes.tools.recipe import WARP, Recipe, noise
from ptxconform.probes.tools.spreading import spread

_VARIABLES = {"global": "gvar", "const": "cvar", "shared": "svar", "local": "lvar", "param": "kparam"}
_SPACES = {variable: space for space, variable in _VARIABLES.items()}
_WORDS = 8
_INPUTS, _OUTPUTS = Layout.of([Field("index", "u32")]), Layout.of([Field("d", "u32")])


@dataclass
class _Kernel:
    """Statements that leave the result in %d."""

    instruction: str = ""
    scenario: str = ""
    rows: int = 4
    observation: Observation = Observation.VALUES
    preamble: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    arguments: list[bytes] = field(default_factory=list)
    many_threads: bool = False
    """Each thread has a row, and no variable is written."""

    def test(self, instruction: str) -> None:
        self.instruction = instruction
        self.body.append(instruction)

    def declare(self, space: str) -> list[int]:
        """Declares the space's variable, and gives the words in it, which no other variable shares."""
        name, rng = _VARIABLES[space], seeded("variable", space)
        words = [rng.getrandbits(32) for _ in range(_WORDS)]
        declaration = f".{space} .align 16 .u32 {name}[{_WORDS}]"
        if space == "param":
            self.arguments.append(struct.pack(f"<{_WORDS}I", *words))
        elif space in ("global", "const"):
            self.preamble.append(f"{declaration} = {{{', '.join(map(hex, words))}}};")
        else:
            self.body.append(f"{declaration};")
            stores = [f"st.{space}.u32 [{name}+{4 * at}], {word:#x};" for at, word in enumerate(words)]
            self.body += [] if self.many_threads else stores
        return words

    def read(self, load: str, words: list[int]) -> None:
        self.scenario = " ".join(["read", *map(str, words)])
        self.body += [
            "mul.wide.u32 %offset, %index, 4;",
            "add.s64 %address, %address, %offset;",
            f"{load}.u32 %d, [%address];",
        ]


def probes(row: census.Row) -> Iterator[Probe]:
    yield _probe(row, _Kernel())
    if re.fullmatch(r"isspacep\.(local|param.*)", row.form):
        yield spread(_probe(row, _Kernel(many_threads=True)))
    elif re.fullmatch(r"cvta\.to\.(shared.*|local|const)\.u64", row.form):
        yield _inside_a_variable(row)


def _inside_a_variable(row: census.Row) -> Probe:
    """The start of a variable may well be address 0 of its space, so each thread converts another word's."""
    space, memory = space_of(row.form), Field("memory", "b32", 4)
    cell, words = Cell((space,), memory.size, WARP, written=False), noise("constants", memory.count)
    body = [
        *cell.fill(),
        *cell.aim("%a0"),
        add_offset("%a0"),
        f"cvta.{space}.u64 %d1, %a0;",
        row.example,
        f"ld.{space}.u32 %r0, [%d0];",
        "st.global.u32 [out.d], %r0;",
    ]
    inputs = {memory: words * WARP, OFFSET: [4 * word for word in noise("offsets", WARP, 2)]}
    recipe = Recipe(body, inputs, _OUTPUTS.fields, "word at offset")
    if space == "const":
        declaration = f".const .align 16 .u32 cvar[{memory.count}] = {{{', '.join(map(hex, words))}}};"
        return spread(replace(recipe, preamble=[declaration]).probe(row))
    return spread(recipe.probe(row), "memory")


def _probe(row: census.Row, kernel: _Kernel) -> Probe:
    source = scalar.operands(row.example)[1]
    {"mov": _move, "cvta": _convert, "isspacep": _window}[row.opcode](kernel, row, source)
    name = row.form if source.startswith("%") else f"{row.form}[{source}]"
    body = [
        ".reg .pred %p;",
        ".reg .u32 %index, %d, %word;",
        ".reg .u64 %address, %other;",
        *find_row(_INPUTS, _OUTPUTS, per_block=not kernel.many_threads),
        "ld.global.u32 %index, [%in];",
        *kernel.body,
        "st.global.u32 [%out], %d;",
    ]
    parameters = [f".param .align 16 .b8 kparam[{len(argument)}]" for argument in kernel.arguments]
    return Probe(
        name=name,
        form=row.form,
        family=row.family,
        opcode=row.opcode,
        instruction=kernel.instruction,
        ptx=module(name, row.version, body, preamble=kernel.preamble, parameters=parameters),
        inputs=Table.of(_INPUTS, {"index": range(kernel.rows)}),
        outputs=_OUTPUTS,
        grid=(kernel.rows, 1, 1),
        block=(1, 1, 1),
        parameters=tuple(kernel.arguments),
        scenario=kernel.scenario,
        observation=kernel.observation,
    )


def _move(kernel: _Kernel, row: census.Row, source: str) -> None:
    symbol, narrow = source.partition("+")[0], row.form == "mov.u32"
    words = kernel.declare(_SPACES[symbol]) if symbol in _SPACES else []
    if symbol == "f0":
        for name, addend in (("decoy", 2000), ("f0", 1000)):
            kernel.preamble.append(
                f".func (.reg .u32 y) {name}(.reg .u32 x) {{ add.u32 y, x, {addend}; ret; }}"
            )
    kernel.test(f"{row.form} {'%d' if narrow else '%address'}, {source};")
    if symbol == "k" or (narrow and symbol in ("gvar", "f0")):
        # Half an address leads nowhere, and only a launch from the device could use a kernel's handle.
        kernel.scenario = "difference"
        kernel.observation = Observation.RUNS if symbol == "k" else Observation.VALUES
        kernel.body += [] if narrow else ["cvt.u32.u64 %d, %address;"]
        kernel.body.append(f"mov.u64 %other, {symbol};")
        kernel.body += ["cvt.u32.u64 %word, %other;", "sub.u32 %d, %d, %word;"]
    elif words:
        kernel.body += ["cvt.u64.u32 %address, %d;"] if narrow else []
        kernel.read(f"ld.{_SPACES[symbol]}", words)
    elif symbol == "f0":
        kernel.scenario = "call 1000"
        kernel.body += ["targets: .calltargets decoy, f0;", "call (%d), %address, (%index), targets;"]
    elif symbol in ("tref", "sref"):
        kind = "texref" if symbol == "tref" else "surfref"
        kernel.scenario = "typed"
        kernel.preamble.append(f".global .{kind} {symbol};")
        kernel.body += [f"istypep.{kind} %p, %address;", "selp.u32 %d, 1, 0, %p;"]
    else:
        kernel.scenario = "constant"
        # Folding the halves together shows a wrong upper one too.
        kernel.body += [] if narrow else ["mov.b64 {%d, %word}, %address;", "add.u32 %d, %d, %word;"]


def _convert(kernel: _Kernel, row: census.Row, source: str) -> None:
    space = row.form.split(".")[-2].partition("::")[0]
    words = kernel.declare(space)
    if source.startswith("%"):
        source = "%other"
        kernel.body.append(f"mov.u64 %other, {_VARIABLES[space]};")
    if ".to." in row.form:
        kernel.body.append(f"cvta.{space}.u64 %other, %other;")
    kernel.test(f"{row.form} %address, {source};")
    kernel.read(f"ld.{space}" if ".to." in row.form else "ld", words)


def _window(kernel: _Kernel, row: census.Row, source: str) -> None:
    # Only a module that is new enough for isspacep.param can take a parameter's generic address.
    spaces = [space for space in _VARIABLES if space != "param" or "param" in row.form]
    kernel.scenario, kernel.rows = " ".join(["window", *spaces]), len(spaces)
    kernel.body.append("mov.u64 %address, 0;")
    for index, space in enumerate(spaces):
        kernel.declare(space)
        kernel.body += [
            f"cvta.{space}.u64 %other, {_VARIABLES[space]};",
            f"setp.eq.u32 %p, %index, {index};",
            "selp.b64 %address, %other, %address, %p;",
        ]
    if kernel.many_threads:  # The predicate starts out wrong. Left alone, it is right for the last space.
        kernel.body.append("not.pred %p, %p;")
    kernel.test(f"{row.form} %p, %address;")
    kernel.body.append("selp.u32 %d, 1, 0, %p;")
