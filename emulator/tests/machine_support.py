"""Small kernels for the tests of the machine, and a fixture that runs a test on each engine."""

import numpy as np
import pytest

import ptxemu

MARK = "// here"


@pytest.fixture(params=["numpy", "native", pytest.param("fused", marks=pytest.mark.slow)])
def engine(request, monkeypatch):
    monkeypatch.setenv("PTXEMU_ENGINE", request.param)


def kernel(body, declarations="", parameters=""):
    """In the body, %buffer points to the first argument, %t is the thread's number in its block, %i its number in
    a grid along x, and %mine points to word %i of the buffer."""
    return f""".version 8.5
.target sm_86
.address_size 64
{declarations}
.visible .entry k(.param .u64 buffer{parameters}) {{
    .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<10>, %t, %i, %n<3>; .reg .b64 %a<4>, %buffer, %mine;
    .reg .f32 %f<4>;
    ld.param.u64 %buffer, [buffer];
    mov.u32 %n0, %ntid.x; mov.u32 %n1, %ntid.y; mov.u32 %t, %tid.z;
    mov.u32 %i, %tid.y; mad.lo.u32 %t, %t, %n1, %i; mov.u32 %i, %tid.x; mad.lo.u32 %t, %t, %n0, %i;
    mov.u32 %n2, %ntid.z; mul.lo.u32 %n0, %n0, %n1; mul.lo.u32 %n0, %n0, %n2;
    mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, %n0, %t; mad.wide.u32 %mine, %i, 4, %buffer;
    {body}
}}
"""


def run(body, declarations="", words=256, **options):
    """Returns the buffer, which starts as zeros. A kernel that hangs fails its test."""
    buffer = np.zeros(words, np.uint32)
    ptxemu.launch(kernel(body, declarations), buffer, **{"timeout": 60} | options)
    return buffer


def line_of(ptx, mark=MARK):
    return ptx[: ptx.index(mark)].count("\n") + 1


def fault_of(body, declarations="", **options):
    """The fault, once it is known to name the marked line."""
    with pytest.raises(ptxemu.Fault) as raised:
        run(body, declarations, **options)
    assert raised.value.line == line_of(kernel(body, declarations)), raised.value
    return raised.value
