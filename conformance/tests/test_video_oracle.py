"""The video oracle against the manual's pseudocode and an RTX 3060's results."""

import gzip
import json
import re

import numpy as np
import pytest

from ptxconform import census, oracle
from ptxconform.model.answers import Certainty, Loose
from ptxconform.oracle.families.video import scalar, simd
from ptxconform.oracle.families.video.syntax import parse
from ptxconform.probes import probes_of
from ptxconform.probes.tools import elementwise


def answer(statement, a, b, c=0):
    instruction = parse(statement)
    return (simd if instruction.opcode[-1] in "24" else scalar).answer(instruction, a, b, c)


@pytest.mark.parametrize("step", [4, pytest.param(1, marks=pytest.mark.slow)])
def test_the_measured_results(shared_hardware, step):
    with gzip.open(shared_hardware / "cases" / "video.jsonl.gz") as file:
        cases = [json.loads(line) for line in file]
    assert len(cases) > 500
    for case in cases[::step]:
        (statement,) = re.findall(r"^\s*(v\w+\..*;)", case["ptx"], re.MULTILINE)
        expected = np.frombuffer(bytes.fromhex(case["expected"]), "<u4").tolist()
        rows = np.frombuffer(bytes.fromhex(case["input"]), "<u4").reshape(len(expected), -1).tolist()
        answers = [answer(statement, *row) for row in rows]
        loose = [each for each in answers if isinstance(each, Loose)]
        assert [each.bits if isinstance(each, Loose) else each for each in answers] == expected, case["name"]
        assert {each.terms.certainty for each in loose} <= {Certainty.KNOWN, Certainty.COMPILER}, case["name"]
        if "pseudocode" in case.get("deviates", ""):
            assert loose, case["name"]
        elif not statement.startswith(("vset.s32", "vset2", "vset4")):
            assert not loose, case["name"]


@pytest.mark.parametrize(
    ("statement", "operands", "card", "manual"),
    [
        ("vsub.u32.u32.u32.sat d.b0, a, b, c;", (0, 0x80, 0x1234), 0x12FF, 0x1200),
        ("vadd.u32.u32.u32.sat d, a, b;", (1, 0xFFFFFFFF), 0, 0xFFFFFFFF),
        ("vadd.s32.s32.s32.max d, a, b, c;", (0xFFFFFFFF, 0x80000000, 0x80), 0x7FFFFFFF, 0x80),
        ("vmin.u32.s32.u32.min d, a, b, c;", (0xFFFFFFFF, 0, 0x80000000), 0x80000000, 0xFFFFFFFF),
        ("vset.s32.s32.ge.max d, a, b, c;", (0, 1, 0xFFFFFFFF), 0, 0xFFFFFFFF),
        ("vmad.s32.u32.s32.sat d, a, b, c;", (0x80000000, 0x7F, 0x1F), 0x80000000, 0x7FFFFFFF),
        ("vmad.u32.u32.u32.shr7 d, a, b, c;", (0, 0, 0xFFFFFFFF), 0xFFFFFFFF, 0x01FFFFFF),
        ("vset2.u32.u32.eq d.h0, a, b, c;", (5, 0xBBBB0005, 0xCCCCCCCC), 0xCCCC0001, 0xBBBB0001),
        ("vsub.u32.u32.s32.sat d, a, b;", (0xFFFFFFFF, 0xFFFFFFFE), 1, 0xFFFFFFFF),
        ("vshl.u32.u32.u32.sat.clamp d.b0, a, b, c;", (0x81, 1, 0), 0x02, 0xFF),
        ("vshl.s32.u32.u32.clamp.max d, a, b, c;", (4, 32, 9), 0, 9),
        ("vshr.u32.u32.u32.sat.clamp.max d, a, b, c;", (0x80000000, 0, 0x90000000), 0x80000000, 0x90000000),
        ("vshr.u32.s32.u32.wrap.min d, a, b, c;", (0xFFFFFFFF, 1, 9), 9, 0xFFFFFFFF),
    ],
)
def test_the_manuals_answer_is_allowed_where_the_card_departs(statement, operands, card, manual):
    given = answer(statement, *operands)
    assert (given.bits, given.terms.columns, given.values) == (card, ("manual",), (manual,))
    assert given.terms.certainty is Certainty.KNOWN


@pytest.mark.parametrize(
    ("statement", "operands", "older", "newer", "manual"),
    [
        ("vadd.u32.u32.u32 d.h1, a, b, c;", (0x10000, 2, 7), 0x10007, 0x20007, 0x20007),
        ("vset.u32.u32.eq d.h1, a, b, c;", (3, 3, 7), 7, 0x10007, 0x10007),
        ("vsub.u32.u32.u32.sat d.h1, a, b, c;", (0, 1, 7), 7, 0xFFFF0007, 7),
    ],
)
def test_versions_of_ptxas_differ_on_a_merge_into_the_upper_half(statement, operands, older, newer, manual):
    given = answer(statement, *operands)
    assert (given.bits, given.terms.certainty) == (older, Certainty.COMPILER)
    assert given.values == (older, newer, manual)


def test_a_census_row_can_be_evaluated_on_any_operands():
    row = census.forms()["vavrg4.s32.s32.s32"][0]
    probe = elementwise.build(row, {"a": [0x017FFF80], "b": [0x027FFE7F], "c": [0]})
    assert oracle.solve(probe).expected["d"].tolist() == [[0x027FFEFF]]


def test_the_inputs_show_a_plus_one_through_every_scale():
    for scale in ("", ".shr7", ".shr15", ".sat.shr15"):
        plain, plus_one = (probes_of(f"vmad.s32.s32.s32{po}{scale}")[0] for po in ("", ".po"))
        assert oracle.solve(plain).expected.data != oracle.solve(plus_one).expected.data
