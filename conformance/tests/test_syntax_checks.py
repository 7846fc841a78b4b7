"""A syntax check stands alone: it has a plain name, plain instructions, and one thing under test."""

import re
from functools import cache

import pytest

import reading_faults
from planting import InProcessEmulator, planted
from ptxconform import census, probes
from ptxconform.judging.examiner import Examiner
from ptxconform.model.ptx_text import mnemonics
from ptxconform.model.vector import Vector
from ptxconform.oracle import solve


@cache
def checks():
    return [build() for heading, build in probes.members().items() if heading.family == "syntax"]


def failing():
    examiner = Examiner(InProcessEmulator(), strict=True)
    return {probe.name for probe in checks() if examiner.finding(Vector(probe, solve(probe))).failed}


def test_each_has_a_plain_name_and_a_kernel_of_its_own():
    assert len(checks()) >= 150
    for probe in checks():
        assert re.fullmatch(r"syntax\.[a-z]+\.[a-z_]+", probe.name)
        assert probe.instruction.strip() or probe.opcode == "syntax.spacing"
        assert probe.instruction in probe.ptx
        assert probe.ptx.isascii()
    assert len({probe.ptx.replace(probe.name, "") for probe in checks()}) == len(checks())


def test_they_use_only_instructions_that_sm_35_has():
    used = {name for probe in checks() for name in mnemonics(probe.ptx)} & census.forms().keys()
    assert "add.u32" in used
    assert [name for name in used if census.forms()[name][0].oldest_target > 35] == []


@pytest.mark.slow
@pytest.mark.parametrize("fault", reading_faults.SYNTAX, ids=lambda fault: fault.name)
def test_a_fault_fails_the_checks_that_name_it_and_hardly_any_other(fault):
    named = {probe.name for probe in checks() if re.fullmatch(fault.forms, probe.name)}
    with planted(fault):
        failed = failing()
    assert named
    assert named <= failed
    # These cannot be written without a section or a call over several lines.
    needy = r"syntax\.(debug\.(target|location_inlined\w*)|call\.empty_arguments)"
    assert [name for name in failed - named if not re.fullmatch(needy, name)] == []
