"""Declarations are literal, and a keyword that a pattern has no use for is an error."""

import ast
from pathlib import Path

import pytest

from ptxemu import isa
from ptxemu.isa import matching, notation
from ptxemu.isa.notation import Since, newer, pure


@pytest.fixture
def declared(monkeypatch):
    matching.definitions()
    monkeypatch.setattr(notation, "DEFINITIONS", {})
    return notation.DEFINITIONS


@pytest.mark.parametrize("keyword", ["sinse", "rnd", "a", "keywords", "tYpe"])
def test_a_keyword_that_is_neither_an_option_nor_used_is_an_error(declared, keyword):
    with pytest.raises(
        TypeError, match=f"{keyword}= is not an option, and 'twice.type d, a' does not use it"
    ):
        pure("twice.type d, a", type="u32", **{keyword: Since(7.0)})(lambda form, a: a + a)
    with pytest.raises(TypeError, match=f"{keyword}= is not an option"):
        newer("twice.type d, a", 90, type="u32", **{keyword: Since(7.0)})
    assert declared == {}


def test_a_keyword_may_name_opcodes_a_slot_a_type_a_count_or_a_selector(declared):
    pure(
        "opcode{.rnd}.u32 d, a.sel, b",
        opcode="twice thrice",
        rnd="rn rz",
        sel="b[0-3]",
        where="b:part*count",
        part=lambda form: "b16",
        count=lambda form: 2,
        since=Since(7.0),
    )(lambda form, a, b: a)
    assert {opcode: (each.since, each.operands) for opcode, (each,) in declared.items()} == dict.fromkeys(
        ("twice", "thrice"), (Since(7.0), "d, a.sel, b:part*count")
    )


def test_every_pattern_stands_in_the_source_as_it_is():
    literals = {
        node.value
        for path in Path(isa.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant)
    }
    patterns = {each.pattern for known in matching.definitions().values() for each in known}
    assert patterns - literals == set()
