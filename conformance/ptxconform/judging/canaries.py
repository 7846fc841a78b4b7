"""Kernels that only move data. If a target fails one, forms whose probes rely on it are not to blame."""

import re
from dataclasses import replace
from functools import cache

from ptxconform.model.answers import Answers
from ptxconform.model.probe import Probe
from ptxconform.model.ptx_text import mnemonics
from ptxconform.model.table import Field, Layout, Table
from ptxconform.model.vector import Vector
from ptxconform.probes.tools.kernel import find_row, module, seeded

_ROWS, _BLOCK = 64, 32
_MANY_ROWS, _WIDE_BLOCK = 65 * 256, 256
# Each does without the other, so that the one at fault is known.
_PREDICATE_MOVES = {
    "setp.ne.b32": ["setp.ne.b32 %p, %v, 0;", "mov.u32 %v, 0;", "@%p mov.u32 %v, 1;"],
    "selp.b32": ["setp.eq.u32 %p, %v, 1;", "selp.b32 %v, 1, 0, %p;"],
}


@cache
def frame() -> set[str]:
    """The instructions with which every probe finds its row."""
    return mnemonics(load_and_store().probe.ptx) - {"ld.global.b32", "st.global.b32"}


@cache
def load_and_store(type: str = "b32") -> Vector:
    bits = int(type[1:])
    body = [f".reg .b{max(bits, 16)} %v;", f"ld.global.{type} %v, [%in];", f"st.global.{type} [%out], %v;"]
    return _copy(f"ld.global.{type} and st.global.{type}", type, bits, body)


def relied_on(probe: Probe) -> list[Vector]:
    """The canaries whose instructions the probe uses around the form under test."""
    used = mnemonics(probe.ptx)
    moves = (re.fullmatch(r"(?:ld|st)\.global\.([busf](?:8|16|32|64))", mnemonic) for mnemonic in used)
    canaries = [_far_rows()] if frame() <= used else []
    canaries += [load_and_store(type) for type in sorted({move[1] for move in moves if move})]
    canaries += [_through_a_predicate(form) for form in _PREDICATE_MOVES if form in used]
    return [canary for canary in canaries if probe.form not in mnemonics(canary.probe.ptx)]


@cache
def _far_rows() -> Vector:
    """Offsets beyond 16 bits, in many blocks: the first canary is too small to show a narrow product."""
    layout = Layout.of([Field("v", "b32")])
    body = [".reg .b32 %v;", "ld.global.b32 %v, [%in];", "st.global.b32 [%out], %v;"]
    name = "mad.lo.u32, mul.wide.u32 and add.s64 for the address of its row"
    return _vector(name, Table.of(layout, {"v": range(_MANY_ROWS)}), body, _WIDE_BLOCK)


@cache
def _through_a_predicate(form: str) -> Vector:
    body = [".reg .b32 %v;", ".reg .pred %p;", "ld.global.b32 %v, [%in];", *_PREDICATE_MOVES[form]]
    vector = _copy(f"{form} and its predicate", "pred", 1, [*body, "st.global.b32 [%out], %v;"])
    return replace(vector, probe=replace(vector.probe, instruction=form))


def _copy(name: str, type: str, bits: int, body: list[str]) -> Vector:
    layout, random = Layout.of([Field("v", type)]), seeded(name)
    table = Table.of(layout, {"v": [random.getrandbits(bits) for _ in range(_ROWS)]})
    return _vector(name, table, body, _BLOCK)


def _vector(name: str, table: Table, body: list[str], block: int) -> Vector:
    ptx = module(name, "7.1", [*find_row(table.layout, table.layout), *body])
    probe = Probe(
        name, name, "", "", "", ptx, table, table.layout, (table.rows // block, 1, 1), (block, 1, 1)
    )
    return Vector(probe, Answers(table))
