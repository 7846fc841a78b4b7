"""A trace shows one thread's path and values, and changes nothing."""

import pytest

from machine_support import engine, fault_of, kernel, line_of, run  # noqa: F401

BODY = """setp.lt.u32 %p0, %t, 5; // here
    @%p0 mov.u32 %r0, 1;
    cvt.rn.f32.u32 %f0, %i;
    bar.red.popc.u32 %r1, 0, %p0;
    st.f32 [%mine], %f0;"""


def steps(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().err.splitlines()]


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("setting", [None, "2:1,1"])
def test_trace_of_one_thread(setting, capsys, monkeypatch):
    plain = run(BODY, grid=3, block=(4, 2))
    assert not steps(capsys)
    monkeypatch.setenv("PTXEMU_TRACE", setting or "")
    traced = run(BODY, grid=3, block=(4, 2), trace=None if setting else (2, (1, 1)))
    lines, first = steps(capsys), line_of(kernel(BODY))
    assert traced.tolist() == plain.tolist()
    assert lines[0] == "trace of k, thread (1, 1, 0) of block (2, 0, 0)"
    assert lines[-7:-2] == [
        f"{first} setp.lt.u32 %p0, %t, 5; %t=0x5 -> %p0=false",
        f"{first + 1} @%p0 mov.u32 %r0, 1; skipped",
        f"{first + 2} cvt.rn.f32.u32 %f0, %i; %i=0x15 -> %f0=0x41a80000(21.0)",
        f"{first + 3} bar.red.popc.u32 %r1, 0, %p0; %p0=false",
        f"{first + 3} bar.red.popc.u32 %r1, 0, %p0; -> %r1=0x5",
    ]


def test_collective_that_waits_is_shown_once(capsys):
    body = """setp.eq.u32 %p0, %t, 1; @%p0 bra late; shfl.sync.bfly.b32 %r0, %t, 1, 31, 3; ret;
        late: shfl.sync.bfly.b32 %r1, 9, 1, 31, 3;"""
    run(body, block=2, trace=(0, 0), check=True)
    assert [line.split("; ")[1] for line in steps(capsys) if "shfl" in line] == ["%t=0x0 -> %r0=0x9"]


def test_trace_ends_with_the_instruction_that_faults(capsys):
    fault_of("mov.u64 %a0, 8; ld.u32 %r0, [%a0]; // here", trace=(0, 0))
    assert steps(capsys)[-1].endswith("ld.u32 %r0, [%a0]; %a0=0x8")


def test_launch_without_the_thread_that_the_environment_names_prints_nothing(capsys, monkeypatch):
    monkeypatch.setenv("PTXEMU_TRACE", "0:9")
    run(BODY, block=8)
    assert not steps(capsys)
