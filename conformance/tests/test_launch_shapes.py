"""No target passes by getting only the first warp, the first block or the x axis right."""

import re
from math import prod

import pytest

import stored
from ptxconform import census
from ptxconform.model.matrix import WARP, parse
from ptxconform.model.probe import Observation

ALONE = {
    "A function of its operands, or of memory that no thread changes": (
        r"(integer|float|half|compare|logic|convert|video-\w+|texture) .*"
        r"|move (mov|prmt)|memory (ldu|ld\.global\.nc)|surface (suld|suq)"
    ),
    "The same in every thread of a launch": r"sreg %(nwarpid|nsmid|\w+_smem_size|current_graph_exec)",
}
"""The families and opcodes that involve no other thread, and no state of a thread or a block."""


def is_spread(probe):
    return prod(probe.block) > WARP and min(*probe.block[1:], *probe.grid[1:]) > 1


def opcodes(probes):
    return {f"{probe.family} {probe.opcode}" for probe in probes}


def visible():
    probes = (probe for probe in stored.probes() if probe.form in census.forms())
    return [probe for probe in probes if probe.observation in (Observation.VALUES, Observation.TRAPS)]


@pytest.mark.parametrize("wide", [is_spread, lambda probe: probe.grid[0] > 1], ids=["y and z", "blocks in x"])
def test_an_opcode_that_is_not_alone_runs_in_many_warps_and_blocks(wide):
    blind = opcodes(visible()) - opcodes(filter(wide, visible()))
    assert sorted(each for each in blind if not re.fullmatch("|".join(ALONE.values()), each)) == []


@pytest.mark.parametrize("opcode", ["ld", "st"])
@pytest.mark.parametrize("space", ["shared", "local"])
def test_so_does_the_memory_of_a_block_and_of_a_thread(opcode, space):
    assert any(probe.form.startswith(f"{opcode}.{space}.") for probe in filter(is_spread, visible()))


def test_so_does_every_shape_and_kind_of_matrix_with_other_data_in_each_warp():
    def kind(probe):
        form = parse(probe.form)
        types = (form.types[operand].replace("u", "s") for operand in form.moved or "ad")
        return probe.opcode, form.moved, form.m, form.n, form.k, *types

    products = [probe for probe in visible() if "mma" in probe.opcode]
    spread = list(filter(is_spread, products))
    assert set(map(kind, spread)) == set(map(kind, products))
    for probe in spread:
        assert len({row.tobytes() for row in probe.inputs["c"]}) == prod(probe.grid + probe.block) // WARP
