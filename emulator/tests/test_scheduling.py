"""Threads make independent progress, and meet where barriers and collectives say."""

import numpy as np
import pytest

from machine_support import engine, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("engine")

SHARED = ".shared .align 8 .u32 s[256];"
OWN_WORD = "mov.u32 %r9, s; mad.lo.u32 %r9, %t, 4, %r9;"


@pytest.mark.parametrize(("grid", "block"), [(1, 32), (3, 20)])
def test_lock_taken_inside_a_warp(grid, block):
    body = """take: atom.acquire.gpu.cas.b32 %r0, [%buffer], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra take;
        ld.u32 %r1, [%buffer+4]; add.u32 %r1, %r1, 1; st.u32 [%buffer+4], %r1;
        st.release.gpu.u32 [%buffer], 0;"""
    assert run(body, grid=grid, block=block)[:2].tolist() == [0, grid * block]


@pytest.mark.parametrize(("grid", "block"), [(1, 70), (9, 1), (3, 33)])
def test_each_thread_waits_for_the_next(grid, block):
    count = grid * block
    body = f"""setp.eq.u32 %p0, %i, {count - 1}; mov.u32 %r0, 0; @%p0 bra go;
        wait: ld.volatile.u32 %r0, [%mine+4]; setp.eq.u32 %p0, %r0, 0; @%p0 bra wait;
        go: add.u32 %r0, %r0, 1; st.volatile.u32 [%mine], %r0;"""
    assert run(body, words=count, grid=grid, block=block).tolist() == list(range(count, 0, -1))


def test_spinning_on_a_plain_load_lets_the_writer_run():
    body = """setp.eq.u32 %p0, %t, 1; @%p0 bra write;
        wait: ld.u32 %r0, [%buffer]; setp.eq.u32 %p0, %r0, 0; @%p0 bra wait; st.u32 [%buffer+4], %r0; ret;
        write: st.u32 [%buffer], 5;"""
    assert run(body, block=2)[1] == 5


def test_block_that_spins_through_a_barrier_lets_a_later_block_run():
    body = """setp.ge.u32 %p0, %i, 64; @%p0 bra write;
        wait: ld.volatile.u32 %r0, [%buffer]; setp.eq.u32 %p0, %r0, 0; bar.red.or.pred %p0, 0, %p0; @%p0 bra wait;
        st.u32 [%mine+4], %r0; ret;
        write: bar.sync 0; st.volatile.u32 [%buffer], 5;"""
    assert run(body, words=65, grid=2, block=64).tolist() == [5] * 65


@pytest.mark.parametrize("block", [(70,), (5, 7, 2)])
def test_barrier_in_a_block_with_a_partial_warp(block):
    body = f"""{OWN_WORD} mov.u32 %r0, 0; slow: add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %t; @%p0 bra slow;
        st.shared.u32 [%r9], %r0; bar.sync 0;
        mov.u32 %r1, s; mad.lo.s32 %r1, %t, -4, %r1; ld.shared.u32 %r0, [%r1+276]; st.u32 [%mine], %r0;"""
    assert run(body, SHARED, words=210, grid=3, block=block).tolist() == list(range(70, 0, -1)) * 3


def test_exited_warps_and_lanes_hold_up_no_barrier():
    body = """setp.ge.u32 %p0, %t, 40; @%p0 exit; setp.lt.u32 %p0, %t, 35;
        bar.sync 1; bar.red.popc.u32 %r0, 0, %p0; st.u32 [%mine], %r0;"""
    assert run(body, grid=2, block=128).tolist() == ([35] * 40 + [0] * 88) * 2


def test_counted_barrier_joins_only_the_warps_that_come():
    body = """shr.u32 %r1, %t, 5; and.b32 %r2, %r1, 1; setp.lt.u32 %p0, %t, 72;
        bar.red.popc.u32 %r0, %r2, 64, %p0; st.u32 [%mine], %r0;"""
    assert run(body, words=128, block=128).tolist() == ([40] * 32 + [32] * 32) * 2


@pytest.mark.parametrize("wait", ["bar.sync 1, 64;", "bar.sync 1;"])
def test_consumer_waits_for_a_producer_that_only_arrives(wait):
    body = f"""{OWN_WORD} setp.lt.u32 %p0, %t, 32; @%p0 bra produce;
        {wait} ld.shared.u32 %r0, [%r9+-128]; st.u32 [%mine], %r0; bra done;
        produce: st.shared.u32 [%r9], %t; bar.arrive 1, 64;
        done: bar.sync 2;"""
    assert run(body, SHARED, block=64)[32:64].tolist() == list(range(32))


def test_shuffles_in_two_branches_exchange():
    body = """and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 0; @%p0 bra even;
        add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1; st.u32 [%mine], %r2; ret;
        even: shfl.sync.bfly.b32 %r3, %t, 1, 31, -1; st.u32 [%mine], %r3;"""
    assert run(body, words=40, block=40).tolist() == [(t ^ 1) + 100 * (t % 2 == 0) for t in range(40)]


def test_halves_of_a_warp_reduce_apart_after_loops_of_different_lengths():
    body = """mov.u32 %r0, 0; slow: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %t; @%p0 bra slow;
        setp.lt.u32 %p0, %t, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p0;
        redux.sync.add.u32 %r2, %t, %r1; st.u32 [%mine], %r2;"""
    assert run(body, words=32, block=32).tolist() == [sum(range(16))] * 16 + [sum(range(16, 32))] * 16


def test_collective_goes_on_when_the_lanes_it_waits_for_exit():
    body = """setp.lt.u32 %p0, %t, 30; @!%p0 bra leave; vote.sync.ballot.b32 %r0, %p0, -1; st.u32 [%mine], %r0;
        leave: ret;"""
    assert run(body, words=30, block=32).tolist() == [2**30 - 1] * 30


def test_warps_of_a_three_dimensional_block_follow_x_first_and_never_span_blocks():
    body = "activemask.b32 %r0; mov.u32 %r1, %laneid; xor.b32 %r0, %r0, %r1; st.u32 [%mine], %r0;"
    expected = [(2**32 - 1 if t < 32 else 2**13 - 1) ^ t % 32 for t in range(45)]
    assert run(body, words=90, grid=2, block=(3, 5, 3)).tolist() == expected * 2


def test_divergent_recursion_keeps_each_activations_registers_and_frame():
    fibonacci = """.func (.reg .u32 result) fibonacci(.reg .u32 n) {
        .reg .pred small; .reg .u32 m, first, second; .local .u32 kept;
        mov.u32 result, n; setp.lt.u32 small, n, 2; @small ret;
        sub.u32 m, n, 1; call (first), fibonacci, (m); st.local.u32 [kept], first;
        sub.u32 m, n, 2; call (second), fibonacci, (m); ld.local.u32 first, [kept];
        add.u32 result, first, second; }"""
    body = "rem.u32 %r0, %i, 9; call (%r1), fibonacci, (%r0); bar.sync 0; st.u32 [%mine], %r1;"
    expected = np.resize([0, 1, 1, 2, 3, 5, 8, 13, 21], 80)
    assert run(body, fibonacci, words=80, grid=2, block=40).tolist() == expected.tolist()


def test_mbarrier_phases_follow_one_another():
    body = """setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [s], 40; bar.sync 0; mov.u32 %r1, 0;
        phase: red.shared.add.u32 [s+8], 1; mbarrier.arrive.shared.b64 %a0, [s];
        wait: mbarrier.test_wait.shared.b64 %p0, [s], %a0; @!%p0 bra wait;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 3; @%p0 bra phase;
        ld.shared.u32 %r0, [s+8]; st.u32 [%mine], %r0;"""
    zeroed = "st.shared.u32 [s+8], 0;"
    assert run(zeroed + body, SHARED, words=80, grid=2, block=40).tolist() == [120] * 80


POLLS = {
    "an atomic": "atom.global.add.u32 %r1, [%buffer+1020], 1;",
    "a reduction": "red.global.add.u32 [%buffer+1020], 1;",
    "a volatile load": "ld.volatile.global.u32 %r1, [%buffer+1020];",
    "a fence": "fence.acq_rel.gpu;",
    "a sleep": "nanosleep.u32 10;",
}


@pytest.mark.parametrize("poll", POLLS)
def test_a_warp_meets_again_after_each_short_loop(poll):
    """The outer loop has more turns than a lane has patience."""
    body = f"""mov.u32 %r2, 0; mov.u32 %r3, -1;
    OUTER: and.b32 %r0, %t, 3;
    INNER: setp.eq.u32 %p0, %r0, 0; @%p0 bra MET; {POLLS[poll]} sub.u32 %r0, %r0, 1; bra INNER;
    MET: activemask.b32 %r4; and.b32 %r3, %r3, %r4;
    add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 70; @%p0 bra OUTER;
    st.global.u32 [%mine], %r3;"""
    assert run(body, grid=2, block=64)[:128].tolist() == [0xFFFFFFFF] * 128


def test_a_warp_meets_again_after_retrying_a_compare_and_swap():
    body = """mov.u32 %r0, 0;
    AGAIN: mov.u32 %r1, %r0; add.u32 %r2, %r1, 1; atom.global.cas.b32 %r0, [%buffer+1020], %r1, %r2;
    setp.ne.u32 %p0, %r0, %r1; @%p0 bra AGAIN;
    activemask.b32 %r0; st.global.u32 [%mine], %r0;"""
    assert run(body, block=224)[[*range(224), 255]].tolist() == [0xFFFFFFFF] * 224 + [224]


def test_a_spin_that_counts_its_turns_lets_its_own_warp_go_on():
    body = """setp.eq.u32 %p0, %t, 0; @%p0 bra WRITE;
    SPIN: add.u32 %r1, %r1, 1; ld.volatile.global.u32 %r0, [%buffer]; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN;
    st.global.u32 [%mine], %r0; ret;
    WRITE: st.volatile.global.u32 [%buffer], 9;"""
    assert run(body, block=32)[:32].tolist() == [9] * 32
