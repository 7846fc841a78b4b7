"""The native engine against NumPy, the choice between them, and the cache of compiled code."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ptxemu
from ptxemu.machine import scheduler
from ptxemu.native import compiler
from ptxemu.native.code import Code
from ptxemu.numeric.arrays import _PRIMITIVES, ArrayLanes

BENCH = Path(__file__).parents[2] / "ci" / "bench"


def kernel(body, parameters=".param .u64 out"):
    return f""".version 7.8
.target sm_86
.address_size 64
.entry k({parameters}) {{
.reg .b32 %r<9>; .reg .b64 %d<9>; .reg .pred %p;
ld.param.u64 %d0, [out];
{body}
}}"""


@pytest.fixture(params=["numpy", "native", "fused"])
def engine(request, monkeypatch):
    monkeypatch.setenv("PTXEMU_ENGINE", request.param)


@pytest.fixture
def numpy_steps(monkeypatch):
    """The mnemonic of each step that NumPy takes."""
    taken, step = [], scheduler.step
    monkeypatch.setattr(
        scheduler, "step", lambda threads: taken.append(str(threads.op.form)) or step(threads)
    )
    return taken


@pytest.mark.parametrize("name", sorted(_PRIMITIVES.keys() - {"select"}))
def test_primitives_agree_on_every_edge(name):
    on_floats = name.startswith("host_")
    arity = {"not": 1, "leading_zeros": 1, "popcount": 1, "host_sqrt": 1, "host_convert": 1, "host_fma": 3}
    for width in (32,) if name == "host_fma" else (32, 64) if on_floats else (8, 16, 32, 64):
        edges = [0, 1, 2, width - 1, width, width + 1, 1 << width - 1, (1 << width) - 1, 0x5A << width - 8]
        operands = np.array(np.meshgrid(*[np.array(edges, f"u{width // 8}")] * arity.get(name, 2)))
        operands = np.tile(operands.reshape(len(operands), -1), 8)
        expected = _PRIMITIVES[name](*operands)
        result_width = ArrayLanes(expected).width
        actual = np.empty_like(expected)
        code = Code(4)
        with code.loop(0, code.constant(len(expected)), 8) as at:
            first, *rest = (code.load(width, row + at * (width // 8), 8) for row in code.parameters[1:])
            result = first.primitive(name, result_width, *rest[: len(operands) - 1])
            code.store(code.parameters[0] + at * actual.itemsize, result.to(8 * actual.itemsize))
        function = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)(compiler.address_of(code.text()))
        function(actual.ctypes.data, *(operands[index % len(operands)].ctypes.data for index in range(3)))
        numbers = ~np.isnan(expected.view(f"f{expected.itemsize}")) if on_floats else slice(None)
        assert actual[numbers].tolist() == expected[numbers].tolist(), width


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(
    ("grid", "block"), [((7, 11, 13), (3, 5, 2)), ((1001, 3, 1), (129, 1, 1)), ((999, 1, 1), (1, 1, 1))]
)
def test_every_thread_runs_once_with_its_own_coordinates(engine, monkeypatch, threads, grid, block):
    monkeypatch.setenv("PTXEMU_THREADS", threads)
    steps = [(f"%ctaid.{axis}", f"%nctaid.{axis}") for axis in "zyx"] + [
        (f"%tid.{axis}", f"%ntid.{axis}") for axis in "zyx"
    ]
    body = "".join(
        f"mov.u32 %r1, {at}; mov.u32 %r2, {size}; mad.lo.u32 %r0, %r0, %r2, %r1;" for at, size in steps
    )
    body = f"mov.u32 %r0, 0; {body} mad.wide.u32 %d0, %r0, 4, %d0; ld.global.u32 %r1, [%d0];"
    out = np.ones(np.prod(grid) * np.prod(block), np.uint32)
    ptxemu.launch(
        kernel(body + "add.u32 %r1, %r1, %r0; st.global.u32 [%d0], %r1;"), out, grid=grid, block=block
    )
    assert np.array_equal(out, np.arange(len(out)) + 1)


def test_a_load_that_overwrites_its_address_may_span_buffers(engine):
    body = """mov.u32 %r0, %tid.x; ld.param.u64 %d1, [a]; ld.param.u64 %d2, [b];
    setp.lt.u32 %p, %r0, 12; selp.b64 %d1, %d1, %d2, %p; ld.global.u64 %d1, [%d1];
    mad.wide.u32 %d0, %r0, 8, %d0; st.global.u64 [%d0], %d1;"""
    out, a, b = np.zeros(16, np.uint64), np.array([5], np.uint64), np.array([6], np.uint64)
    ptxemu.launch(kernel(body, ".param .u64 out, .param .u64 a, .param .u64 b"), out, a, b, block=16)
    assert out.tolist() == [5] * 12 + [6] * 4


def test_the_first_faulting_block_is_named_however_many_cores_run(engine, monkeypatch):
    monkeypatch.setenv("PTXEMU_THREADS", "4")
    body = "mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 4, %d0; st.global.u32 [%d0], %r0;"
    with pytest.raises(ptxemu.Fault, match=r"(?s)line 7: out of bounds.*block \(1500, 0, 0\)"):
        ptxemu.launch(kernel(body), np.zeros(1500, np.uint32), grid=8192, block=256)


def test_a_tiled_matmul_needs_no_numpy_step(monkeypatch, numpy_steps):
    monkeypatch.setenv("PTXEMU_ENGINE", "native")
    a, b = np.random.default_rng(1).integers(-9, 9, (2, 256, 256)).astype(np.float32)
    c = np.zeros_like(a)
    ptxemu.launch((BENCH / "matmul.ptx").read_text(), c, a, b, grid=(16, 16), block=(16, 16))
    assert np.array_equal(c, a @ b)
    assert numpy_steps == []


def test_a_long_loop_changes_engine_in_mid_launch(monkeypatch, numpy_steps):
    monkeypatch.setenv("PTXEMU_ENGINE", "auto")
    out = np.zeros(2, np.uint32)
    ptxemu.launch((BENCH / "loop.ptx").read_text() + "// unseen so far", out, 100_000)
    assert out[1:].view(np.float32) == 100_000
    assert 0 < len(numpy_steps) < 5000


@pytest.mark.parametrize(("name", "value"), [("PTXEMU_ENGINE", "fast"), ("PTXEMU_THREADS", "0")])
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv("PTXEMU_ENGINE", "native")
    monkeypatch.setenv(name, value)
    with pytest.raises(ptxemu.Error, match=f"{name} must be"):
        ptxemu.launch(kernel(""), np.zeros(1), grid=4096, block=256)


def launch_in_new_process(cache):
    program = f"""
import numpy, ptxemu
out = numpy.zeros(1, numpy.uint32)
ptxemu.launch(open({str(BENCH / "trivial.ptx")!r}).read(), out)
print(out[0])"""
    environment = os.environ | {"PTXEMU_ENGINE": "native", "PTXEMU_CACHE": str(cache)}
    return subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    ).stdout


def test_the_cache_is_reused_and_damage_costs_only_time(tmp_path):
    assert launch_in_new_process(tmp_path) == "42\n"
    written = {path: (path.read_bytes(), path.stat().st_ino) for path in (tmp_path / "native").iterdir()}
    cut, flipped, *intact = written
    cut.write_bytes(written[cut][0][:100])
    flipped.write_bytes(written[flipped][0][:70] + b"\xcc" * 30 + written[flipped][0][100:])
    assert launch_in_new_process(tmp_path) == "42\n"
    assert all(path.read_bytes() == content for path, (content, _) in written.items())
    assert intact and all(path.stat().st_ino == written[path][1] for path in intact)


def test_an_unwritable_cache_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert launch_in_new_process(tmp_path / "file" / "cache") == "42\n"
