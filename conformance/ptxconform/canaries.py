"""Kernels that only move data. If a target fails one, forms whose probes rely on it are not to blame."""

import re
from functools import cache

from ptxconform.model.answers import Answers
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field, Layout, Table
from ptxconform.packs.vector import Vector
from ptxconform.probes.kernel import find_row, module, seeded

_MNEMONIC = re.compile(r"(?:^|[;{}]|:\s)\s*(?:@!?\S+\s+)?([a-z][\w.]*(?:::[\w.]+)*)(?=[\s;{])", re.MULTILINE)
_COMMENT = re.compile(r"//.*")
_ROWS, _BLOCK = 64, 32


def without_comments(ptx: str) -> str:
    return _COMMENT.sub("", ptx)


def mnemonics(ptx: str) -> set[str]:
    return set(_MNEMONIC.findall(without_comments(ptx)))


@cache
def load_and_store(type: str = "b32") -> Vector:
    bits = int(type[1:])
    body = [f".reg .b{max(bits, 16)} %v;", f"ld.global.{type} %v, [%in];", f"st.global.{type} [%out], %v;"]
    return _copy(f"ld.global.{type} and st.global.{type}", type, bits, body)


def relied_on(probe: Probe) -> list[Vector]:
    """The canaries whose instructions the probe uses around the form under test."""
    used = mnemonics(probe.ptx)
    moves = (re.fullmatch(r"(?:ld|st)\.global\.([busf](?:8|16|32|64))", mnemonic) for mnemonic in used)
    canaries = [load_and_store(type) for type in sorted({move[1] for move in moves if move})]
    if {"selp.b32", "setp.ne.b32"} & used:
        canaries.append(_through_a_predicate())
    return [canary for canary in canaries if probe.form not in mnemonics(canary.probe.ptx)]


@cache
def _through_a_predicate() -> Vector:
    body = [
        ".reg .b32 %v;",
        ".reg .pred %p;",
        "ld.global.b32 %v, [%in];",
        "setp.ne.b32 %p, %v, 0;",
        "selp.b32 %v, 1, 0, %p;",
        "st.global.b32 [%out], %v;",
    ]
    return _copy("setp.ne.b32 and selp.b32", "pred", 1, body)


def _copy(name: str, type: str, bits: int, body: list[str]) -> Vector:
    layout, random = Layout.of([Field("v", type)]), seeded(name)
    table = Table.of(layout, {"v": [random.getrandbits(bits) for _ in range(_ROWS)]})
    ptx = module(name, "7.1", [*find_row(layout, layout), *body])
    probe = Probe(name, name, "", "", "", ptx, table, layout, (_ROWS // _BLOCK, 1, 1), (_BLOCK, 1, 1))
    return Vector(probe, Answers(table))
