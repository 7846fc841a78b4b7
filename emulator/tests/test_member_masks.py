"""A lane must be in the member mask that it gives, wherever a card would notice."""

import pytest

from machine_support import engine, fault_of, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("engine")

LANE = "mov.u32 %r0, %laneid; setp.lt.u32 %p0, %r0, 16;"
INSTRUCTIONS = [
    "bar.warp.sync %r1;",
    "shfl.sync.idx.b32 %r2, %t, 0, 31, %r1;",
    "vote.sync.all.pred %p1, %p0, %r1;",
    "vote.sync.ballot.b32 %r2, %p0, %r1;",
    "match.any.sync.b32 %r2, %t, %r1;",
    "match.all.sync.b32 %r2, %t, %r1;",
    "redux.sync.add.u32 %r2, %t, %r1;",
]


@pytest.mark.parametrize("instruction", INSTRUCTIONS)
def test_each_lane_names_only_the_next(instruction):
    fault = fault_of(f"{LANE} shf.l.wrap.b32 %r1, 2, 2, %r0; {instruction} // here", block=32)
    assert fault.kind == "illegal instruction"
    assert "the member mask 0x00000002 leaves out lane 0" in str(fault)


def test_the_fault_names_the_one_lane_that_is_left_out():
    body = "setp.eq.u32 %p0, %i, 101; selp.b32 %r1, 0xffffffdf, -1, %p0; match.any.sync.b32 %r2, %t, %r1; // here"
    fault = fault_of(body, grid=2, block=64)
    assert "0xffffffdf leaves out lane 5" in str(fault)
    assert "thread (37, 0, 0) of block (1, 0, 0)" in str(fault)


def test_half_a_warp_names_the_other_half_which_is_elsewhere():
    fault = fault_of(f"{LANE} @!%p0 bar.warp.sync 0xffff; // here", block=32)
    assert "0x0000ffff leaves out lane 16" in str(fault)


@pytest.mark.parametrize("instruction", INSTRUCTIONS)
def test_one_mask_for_a_whole_warp_may_leave_lanes_out(instruction):
    body = f"{LANE} setp.lt.u32 %p2, %t, 32; selp.b32 %r1, 0, 0xffff, %p2; {instruction} st.u32 [%mine], 1;"
    assert run(body, words=72, block=72).all()
