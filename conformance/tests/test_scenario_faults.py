"""Scenario probes pass on the emulator, and fail once a realistic fault is written into their PTX."""

import re
from dataclasses import replace

import pytest

from ptxconform import census, oracle, probes
from ptxconform.targets.base import FaultError
from ptxconform.targets.emulator import Emulator

WAITING_BARRIERS = [form for form in census.forms() if re.fullmatch(r"bar(rier)?(\.\w+)?\.sync.*", form)]


def passes(probe, old="", new=""):
    assert old in probe.ptx
    expected = oracle.solve(probe).expected
    launch = replace(probe, ptx=probe.ptx.replace(old, new)).launch(bytes(len(expected.data)))
    try:
        return Emulator().run(launch) == expected.data
    except FaultError:
        return False


@pytest.mark.parametrize("form", WAITING_BARRIERS)
def test_every_probe_of_a_barrier_needs_its_wait(form):
    for probe in probes.probes_of(form):
        assert passes(probe), probe.name
        assert not passes(probe, f" {probe.instruction}", ""), probe.name


@pytest.mark.parametrize(
    ("form", "label", "old", "new"),
    [
        ("bar.arrive", "0,64", "bar.arrive 0, 64;", "bar.sync 0, 64;"),
        ("bar.arrive", "r1,r2", "bar.arrive %r1, %r2;", ""),
        ("bar.sync", "0,64", "bar.sync 0, 64;", "bar.sync 0;"),
        ("bar.sync", "r1,r2", "bar.sync %r1, %r2;", "bar.sync 0, %r2;"),
        ("bar.sync", "0,64", "bar.sync 15;", ""),
        ("bar.red.popc.u32", "r0,r1,r2,!p1", "!%p1", "%p1"),
        ("mbarrier.arrive_drop.b64", "_,a0", "arrive_drop.b64 _", "arrive.b64 _"),
        ("mbarrier.test_wait.b64", "across-warps", "@!%p0 bra WAIT0;", ""),
        ("cp.async.mbarrier.arrive.b64", "", "arrive.b64 [", "arrive.noinc.b64 ["),
        ("vote.sync.ballot.b32", "r0,p1,r4,groups", "%p1, %r4;", "%p1, -1;"),
        ("ld.acquire.gpu.global.b32", "other-warp", "@%p0 bra WAIT;", ""),
        ("ld.local.s16", "widened", "ld.local.s16 %", "ld.local.u16 %"),
        ("st.param.u8", "", "st.param.u8 [", "st.param.u16 ["),
        ("st.u8", "", "st.u8 [", "st.global.u8 ["),
        ("atom.global.cas.b32", "lock", "@%p0 bra TAKE;", ""),
        ("atom.shared.exch.b32", "contended", "atom.shared.exch.b32 %", "atom.shared.or.b32 %"),
        ("exit", "@p0,in-function", "@%p0 exit;", "@%p0 ret;"),
        ("alloca.u64", "d0,d1,16", "%d1, 16;", "%d1;"),
    ],
)
def test_a_fault_is_caught(form, label, old, new):
    (probe,) = (
        each for each in probes.probes_of(form) if each.name == (f"{form}[{label}]" if label else form)
    )
    assert passes(probe)
    assert not passes(probe, old, new)
