"""A short program over registers, and its PTX. Each thread runs it on one row of inputs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import Self

from ptxconform.fuzz.shapes import Shape
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field, Layout, Table
from ptxconform.probes.tools import elementwise, registers
from ptxconform.probes.tools.kernel import find_row, module

Operand = str | int
"""A register's name, or the bits of a constant."""

EXTRA_TRIPS = 3
"""A loop runs once, and as many times more as its register has in these bits."""

_OPERAND = re.compile(r"%(\w+)")
_SCRATCH = {"word": 32, "trips": 32, "again": 1, "nan": 1, "bits16": 16, "bits32": 32, "bits64": 64}


class Flow(Enum):
    GUARD = auto()
    BRANCH = auto()
    LOOP = auto()


@dataclass(frozen=True)
class Control:
    """Neighbouring steps with the same control share one branch or one loop."""

    flow: Flow
    register: str
    negated: bool = False

    @property
    def field(self) -> Field:
        return Field(self.register, "u32" if self.flow is Flow.LOOP else "pred")


@dataclass(frozen=True)
class Step:
    shape: Shape
    operands: Mapping[str, Operand]
    """For each of the shape's sources and results, by name."""
    control: Control | None = None
    unifies_nans: bool = False
    """Further instructions give a NaN result fixed bits, so that the row keeps a single legal result."""

    @property
    def region(self) -> Control | None:
        return self.control if self.control and self.control.flow is not Flow.GUARD else None

    def registers(self, fields: Iterable[Field]) -> list[Field]:
        """Those of the fields that are no constants, named after their registers."""
        pairs = ((field, self.operands[field.name]) for field in fields)
        return [replace(field, name=operand) for field, operand in pairs if isinstance(operand, str)]

    def lines(self) -> list[str]:
        fields = {field.name: field for field in (*self.shape.sources, *self.shape.results)}
        statement = _OPERAND.sub(
            lambda name: _spelled(self.operands[name[1]], fields[name[1]]), self.shape.signature.statement
        )
        if self.control and self.control.flow is Flow.GUARD:
            statement = f"@{'!' * self.control.negated}%{self.control.register} {statement}"
        unified = self.registers(self.shape.open_nans) if self.unifies_nans else []
        return [
            statement,
            *(line for each in unified for line in registers.unify_nans(f"%{each.name}", each)),
        ]


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    values: Mapping[str, Sequence[int]]
    """What each register holds at the start, row after row. Only those that matter are loaded."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.values.values())))

    def with_rows(self, rows: Sequence[int]) -> Self:
        values = {name: [column[row] for row in rows] for name, column in self.values.items()}
        return replace(self, values=values)

    def regions(self) -> Iterator[tuple[Control | None, list[Step]]]:
        return ((control, list(steps)) for control, steps in groupby(self.steps, lambda step: step.region))

    @cached_property
    def inputs(self) -> Layout:
        """The registers whose first value is read, or is kept by a thread that skips a step."""
        needed: dict[str, Field] = {}
        written: set[str] = set()
        for step in self.steps:
            results, reads = step.registers(step.shape.results), step.registers(step.shape.sources)
            if step.control:
                reads += [step.control.field, *(results if step.control.flow is not Flow.LOOP else ())]
            needed |= {each.name: each for each in reads if each.name not in written | needed.keys()}
            written |= {each.name for each in results}
        return Layout.of(needed.values())

    @cached_property
    def outputs(self) -> Layout:
        results = (each for step in self.steps for each in step.registers(step.shape.results))
        return Layout.of({each.name: each for each in results}.values())

    def lines(self) -> list[str]:
        """The program itself, without its loads and stores."""
        lines = []
        for number, (control, steps) in enumerate(self.regions()):
            body = [line for step in steps for line in step.lines()]
            lines += _enclosed(body, control, number) if control else body
        return lines

    @cached_property
    def probe(self) -> Probe:
        inputs, outputs, last = self.inputs, self.outputs, self.steps[-1].shape.row
        work = [*elementwise.loads(inputs), *self.lines(), *elementwise.stores(outputs)]
        used = set(_OPERAND.findall(" ".join(work)))
        widths = {field.name: registers.width(field) for field in (*inputs.fields, *outputs.fields)}
        widths |= {name: width for name, width in _SCRATCH.items() if name in used}
        body = [*registers.declarations(widths), *find_row(inputs, outputs), *work]
        title = ", ".join(step.shape.row.form for step in self.steps)
        ptx = module(
            title,
            max((step.shape.row.version for step in self.steps), key=float),
            body,
        )
        given = table(inputs, self.values)
        return Probe(
            title, last.form, last.family, last.opcode, "", ptx, given, outputs, (1, 1, 1), (self.rows, 1, 1)
        )


def table(layout: Layout, values: Mapping[str, Iterable[int]]) -> Table:
    return Table.of(
        layout, {each.name: registers.elements(values[each.name], each) for each in layout.fields}
    )


def _enclosed(body: list[str], control: Control, number: int) -> list[str]:
    if control.flow is Flow.BRANCH:
        return [
            f"@{'' if control.negated else '!'}%{control.register} bra skip{number};",
            *body,
            f"skip{number}:",
        ]
    return [
        f"and.b32 %trips, %{control.register}, {EXTRA_TRIPS};",
        f"loop{number}:",
        *body,
        "setp.ne.b32 %again, %trips, 0;",
        "sub.u32 %trips, %trips, 1;",
        f"@%again bra loop{number};",
    ]


def _spelled(operand: Operand, field: Field) -> str:
    if isinstance(operand, str):
        return f"%{operand}"
    if field.type in ("f32", "f64"):
        return f"0{'f' if field.type == 'f32' else 'd'}{operand:0{2 * field.size}X}"
    if field.type.startswith("s"):
        return str(int.from_bytes(operand.to_bytes(field.size), signed=True))
    return hex(operand)
