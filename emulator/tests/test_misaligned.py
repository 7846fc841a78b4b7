"""Misaligned accesses, once they are allowed, move the bytes that they name and are checked like any other."""

import mmap

import numpy as np
import pytest

import ptxemu
from machine_support import engine, fault_of, kernel, run  # noqa: F401
from ptxemu.dropin.mappings import HostMemory
from ptxemu.machine import host

pytestmark = pytest.mark.usefixtures("engine")

THREADS, STRIDE = 20, 37
STAGE = ".shared .align 16 .b8 stage[1024];"
PLACES = f"""mad.wide.u32 %a0, %t, {STRIDE}, %buffer;
    mov.u64 %a1, stage; mad.wide.u32 %a1, %t, {STRIDE}, %a1; .local .align 16 .b8 own[32];"""
"""%a0 and %a1 point to a thread's own bytes of the buffer and of shared memory, at every alignment."""
FOUR = "{%r0, %r1, %r2, %r3}"
COPIES = {
    "global": (2, "ld.global.u16 %h0, [%a0+1]; st.global.u16 [%a0+20], %h0;"),
    "generic": (8, "ld.u64 %a2, [%a0+1]; st.u64 [%a0+20], %a2;"),
    "vector": (16, f"ld.global.v4.u32 {FOUR}, [%a0+1]; st.global.v4.u32 [%a0+20], {FOUR};"),
    "shared": (4, "ld.u32 %r0, [%a0+1]; st.shared.u32 [%a1], %r0; ld.shared.u32 %r1, [%a1]; st.u32 [%a0+20], %r1;"),
    "local": (4, "ld.u32 %r0, [%a0+1]; st.local.u32 [own+3], %r0; ld.local.u32 %r1, [own+3]; st.u32 [%a0+20], %r1;"),
    "atomic": (4, "atom.or.b32 %r0, [%a0+1], 0; atom.exch.b32 %r1, [%a0+20], %r0;"),
    "cp.async": (8, """cp.async.ca.shared.global [%a1], [%a0+1], 8; cp.async.wait_all;
        ld.shared.u64 %a2, [%a1]; st.u64 [%a0+20], %a2;"""),
}  # fmt: skip


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("name", COPIES)
def test_bytes_are_copied_from_and_to_any_address(name, check):
    size, copy = COPIES[name]
    rows = np.random.default_rng(86).integers(256, size=(THREADS, STRIDE), dtype=np.uint8)
    expected = rows.copy()
    expected[:, 20 : 20 + size] = rows[:, 1 : 1 + size]
    ptxemu.launch(kernel(PLACES + copy, STAGE), rows, block=THREADS, allow="misaligned", check=check)
    assert rows.tolist() == expected.tolist()


def test_a_step_that_native_code_hands_back_takes_effect_once():
    """Only the last thread is misaligned, and neither the atomic nor the load could be repeated unnoticed."""
    body = """setp.eq.u32 %p0, %t, 39; selp.u32 %r0, 1, 0, %p0; mad.lo.u32 %r0, %t, 16, %r0;
        cvt.u64.u32 %a0, %r0; add.u64 %a0, %a0, %buffer; add.u64 %a1, %a0, 8; st.u64 [%a0], %a1;
        again: mov.u64 %a1, %a0; ld.u64 %a1, [%a1]; red.add.u32 [%a1], 1;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 200; @%p1 bra again;"""
    assert run(body, words=160, block=40, allow="misaligned")[2::4].tolist() == [200] * 39 + [200 << 8]


def test_bounds_are_still_checked():
    assert fault_of("ld.u32 %r0, [%buffer+1021]; // here", allow="misaligned").kind == "out of bounds"


def test_the_environment_allows_it_unless_the_keyword_is_given(monkeypatch):
    monkeypatch.setenv("PTXEMU_ALLOW", "volatile-races, misaligned")
    body = "st.u32 [%buffer+1], -1; // here"
    assert run(body, words=2).tolist() == [0xFFFFFF00, 0xFF]
    assert fault_of(body, allow="").kind == "misaligned"


def test_a_bad_allowance_names_the_good_ones(monkeypatch):
    with pytest.raises(ptxemu.Error, match=r"^allow must be misaligned, volatile-races or both .*, not True"):
        run("", allow=True)
    monkeypatch.setenv("PTXEMU_ALLOW", "misaligned,races")
    with pytest.raises(ptxemu.Error, match=r"^PTXEMU_ALLOW must be .*, not 'misaligned,races'"):
        run("")


def test_an_access_may_straddle_two_mappings_of_the_host():
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    pages.madvise(mmap.MADV_DONTDUMP, mmap.PAGESIZE)  # Linux splits the mapping here
    memory, border = HostMemory(), host.address_of(np.frombuffer(pages, np.uint8)) + mmap.PAGESIZE
    assert memory.region_at(border).start == border
    region = memory.region_holding(border - 1, 4)
    assert region.writable and region.start < border and region.start + region.size >= border + 3
