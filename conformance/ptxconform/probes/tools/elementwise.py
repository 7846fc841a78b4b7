"""The kernel in which each thread runs one instruction on the operands in its row."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ptxconform import census
from ptxconform.errors import SuiteError
from ptxconform.model.probe import Probe
from ptxconform.model.table import Bits, Field, Layout, Table
from ptxconform.probes.tools.kernel import find_row, module
from ptxconform.registry import Registry

Columns = Mapping[str, Bits | Sequence[int] | Sequence[Sequence[int]]]
"""Each source's raw bits, row after row. A packed source has `count` values a row, the lowest first."""

_LARGEST_BLOCK = 256
_CENSUS_REGISTER = re.compile(r"%[a-z]+\d+")


@dataclass(frozen=True)
class Signature:
    """An instruction's operands, in the order written. Field `a` lives in register `%a`, of its size."""

    statement: str
    """The instruction, with any negations, selectors and immediates: `setp.lt.and.s32 %p, %a, %b, !%c;`."""
    sources: tuple[Field, ...]
    results: tuple[Field, ...]
    label: str = ""
    """Tells apart the probes of one form."""
    before: tuple[str, ...] = ()
    """Statements around the instruction, for what is no operand, such as the carry. They may use %word."""
    after: tuple[str, ...] = ()
    scenario: str = ""
    same_on_other_cards: bool = True


_Describe = TypeVar("_Describe", bound=Callable[[census.Row], Signature | None])
_describers: Registry[Callable[[census.Row], Signature | None]] = Registry("ptxconform.probes.families")


def describes(*families: str) -> Callable[[_Describe], _Describe]:
    """Marks a function that gives the signature of a census row, or None if the row is not elementwise."""

    def register(describe: _Describe) -> _Describe:
        _describers(*families)(describe)
        return describe

    return register


def signature(row: census.Row) -> Signature | None:
    describe = _describers.get(row.family)
    return describe(row) if describe else None


def build(row: census.Row, columns: Columns) -> Probe:
    """A probe of the row on the given operands, which `oracle.solve` can answer."""
    described = signature(row)
    if described is None:
        raise SuiteError(f"`{row.example}` is not a function of its operands alone")
    return probe(row, described, columns)


def rename(example: str, fields: Iterable[Field]) -> str:
    """A census example whose registers, from left to right, are those of `fields`."""
    names = iter(fields)
    return _CENSUS_REGISTER.sub(lambda _: f"%{next(names).name}", example)


def probe(row: census.Row, signature: Signature, columns: Columns) -> Probe:
    """Any number of rows will do, but a multiple of 32 fills the warps."""
    inputs, outputs = Table.of(Layout.of(signature.sources), columns), Layout.of(signature.results)
    if inputs.rows == 0:
        raise SuiteError(f"{row.form} was given no operands")
    name = f"{row.form}[{signature.label}]" if signature.label else row.form
    # Blocks that divide the rows spare the kernel a bounds check, and its text the number of rows.
    block = next(size for size in range(_LARGEST_BLOCK, 0, -1) if inputs.rows % size == 0)
    return Probe(
        name=name,
        form=row.form,
        family=row.family,
        opcode=row.opcode,
        instruction=signature.statement,
        ptx=module(name, row.version, _body(signature, inputs.layout, outputs)),
        inputs=inputs,
        outputs=outputs,
        grid=(inputs.rows // block, 1, 1),
        block=(block, 1, 1),
        scenario=signature.scenario,
        same_on_other_cards=signature.same_on_other_cards,
    )


def _body(signature: Signature, inputs: Layout, outputs: Layout) -> list[str]:
    work = [
        *loads(inputs),
        *signature.before,
        signature.statement,
        *signature.after,
        *stores(outputs),
    ]
    registers: dict[str, list[str]] = {"b32": ["%word"]} if any("%word" in line for line in work) else {}
    for field in (*inputs.fields, *outputs.fields):
        registers.setdefault(_register_type(field), []).append(f"%{field.name}")
    declarations = [f".reg .{type_} {', '.join(names)};" for type_, names in registers.items()]
    return [*declarations, *find_row(inputs, outputs), *work]


def loads(inputs: Layout) -> list[str]:
    return [line for field in inputs.fields for line in _load(field, inputs.offset(field.name))]


def stores(outputs: Layout) -> list[str]:
    return [line for field in outputs.fields for line in _store(field, outputs.offset(field.name))]


def _register_type(field: Field) -> str:
    return field.type if field.type in ("pred", "f32", "f64") else f"b{8 * field.size}"


def _load(field: Field, offset: int) -> list[str]:
    if field.type == "pred":
        return [f"ld.global.b32 %word, [%in+{offset}];", f"setp.ne.b32 %{field.name}, %word, 0;"]
    return [f"ld.global.{_register_type(field)} %{field.name}, [%in+{offset}];"]


def _store(field: Field, offset: int) -> list[str]:
    if field.type == "pred":
        return [f"selp.b32 %word, 1, 0, %{field.name};", f"st.global.b32 [%out+{offset}], %word;"]
    return [f"st.global.{_register_type(field)} [%out+{offset}], %{field.name};"]
