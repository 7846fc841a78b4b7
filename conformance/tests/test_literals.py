"""Wherever ptxas takes a literal, some probe of that opcode and type has one."""

import re
from collections import defaultdict
from functools import cache

import ptxas
import stored
from ptxconform import census, probes
from ptxconform.model import mnemonic
from ptxconform.probes.literals import positions

OPAQUE = "only a card or a driver knows which values are valid"
EXCEPTIONS = {
    r"(cvta|isspacep)\S* 1 value": "no variable has an address that a kernel can know",
    r"\S+ \d policy|createpolicy\.cvt\S* 1 value": OPAQUE,
    r"(istypep|mbarrier\.pending_count)\S* 1 value|mbarrier\.test_wait(?!\.parity)\S* 2 value": OPAQUE,
    r"(mov|st)\S*\.b128 1 value": "a literal has 64 bits, and the manual does not say how it grows",
    r"wmma\.mma\S*\.(tf32|[su][48]|b1)\.\w+ [12] vector": "ptxas parses these, and then cannot compile most",
    r"cp\.async\S* 3 predicate": "a literal in that place is a size",
}
"""By form, operand and shape."""
OPERAND = re.compile(r"\[[^\]]*\]|\{[^}]*\}(?:\|%\w+)?|[^,;\s]+")
SOURCE = re.compile(r"(?<![-!\[|])%([a-z]+)\d*(?![\w.|])")
NUMBER = re.compile(r"(?:^|\{|, )-?\d")
STARTS_WITH_A_SOURCE = re.compile(r"bar(rier)?\.(?!.*red)|brx|nanosleep|stackrestore")


def kind(row):
    return row.opcode, *mnemonic.types(row.form)


def operands(statement):
    return list(OPERAND.finditer(statement, statement.find(" ") % len(statement)))


@cache
def candidates():
    """For each kind, operand and shape, a statement with a literal there. Calls have syntax checks instead."""
    found = {}
    for row in census.rows():
        if row.family == "sreg" or row.opcode == "call" or not row.example.startswith(row.form):
            continue
        for index, operand in enumerate(operands(row.example)):
            is_result = index == 0 and operand[0][0] != "[" and not STARTS_WITH_A_SOURCE.match(row.form)
            register = SOURCE.search(row.example, operand.start() + operand[0].find("{") + 1, operand.end())
            if register and not is_result:
                shapes = {"p": "predicate", "pol": "policy"}
                shape = "vector" if "{" in operand[0] else shapes.get(register[1], "value")
                literal = {"f": "0f3F800000", "fd": "0d3FF0000000000000"}.get(register[1], "1")
                statement = row.example[: register.start()] + literal + row.example[register.end() :]
                found.setdefault((kind(row), index, shape), (row.form, statement))
    return found


@cache
def accepted():
    refused = ptxas.refusals([statement for _, statement in candidates().values()])
    return {key: form for at, (key, (form, _)) in enumerate(candidates().items()) if at not in refused}


def excuses(key):
    return [
        pattern for pattern in EXCEPTIONS if re.fullmatch(pattern, f"{accepted()[key]} {key[1]} {key[2]}")
    ]


def probed(wanted):
    """The operands that hold a literal in some probe of the kind, and whether in a vector."""
    forms = [form for form in forms_by_kind()[wanted] if positions.given_to(form) or has_literal_row(form)]
    return {
        (index, "{" in operand[0])
        for form in forms
        for probe in probes.probes_of(form)
        if probe.instruction in probe.ptx and probe.instruction.startswith(form)
        for index, operand in enumerate(operands(probe.instruction))
        if NUMBER.search(operand[0])
    }


def has_literal_row(form):
    rows = census.forms()[form]
    return rows[0].family in ("sync", "stack", "misc") or rows[0].opcode == "createpolicy"


@cache
def forms_by_kind():
    forms = defaultdict(list)
    for form, rows in census.forms().items():
        forms[kind(rows[0])].append(form)
    return forms


@stored.sample_or_all(40)
def test_every_position_that_takes_a_literal_has_a_probe(pick):
    kinds = {each: probed(each) for each in pick(dict.fromkeys(key[0] for key in accepted()))}
    wanted = [key for key in accepted() if key[0] in kinds and not excuses(key)]
    assert wanted
    assert [key for key in wanted if (key[1], key[2] == "vector") not in kinds[key[0]]] == []


def test_every_exception_is_needed():
    assert {pattern for key in accepted() for pattern in excuses(key)} == EXCEPTIONS.keys()


def test_literals_are_spelled_in_every_way_that_compilers_spell_them():
    forms = "add.u32 add.f32 add.f64 mov.b32 and.pred st.param.u32 st.global.v2.f32 ld.global.u32".split()
    statements = {probe.instruction for form in forms for probe in probes.probes_of(form)}
    assert statements >= {
        "add.u32 %d, %a, -19088743;",
        "add.u32 %d, 0xC5A396E1U, %b;",
        "add.f32 %d, %a, 0fC02DF854;",
        "add.f64 %d, %a, 0dC005BF0A8B145769;",
        "mov.b32 %d, 0fC02DF854;",
        "and.pred %d, %a, -1;",
        "st.param.u32 [arg], -19088743;",
        "st.global.v2.f32 [%a0], {0fC02DF854, %f1};",
        "ld.global.u32 %r0, [%past+-4096];",
    }
