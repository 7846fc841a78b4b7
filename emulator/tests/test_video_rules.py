"""Where ptxas's expansions of the video instructions depart from the manual, and the SIMD selectors."""

import numpy as np
import pytest

import ptxemu

KERNEL = """.version 7.8
.target sm_86
.address_size 64
.entry k(.param .u64 words) {{
    .reg .b32 a, b, c, d;
    .reg .b64 p;
    ld.param.u64 p, [words];
    ld.v4.b32 {{a, b, c, d}}, [p];
    {};
    st.b32 [p+12], d;
}}"""


@pytest.mark.parametrize(
    ("instruction", "a", "b", "c", "d"),
    [
        ("vsub.u32.u32.u32.sat d.b0, a, b, c", 0, 0x80, 0x11223344, 0x112233FF),
        ("vsub.s32.s32.s32.sat d.b1, a, b, c", 0, 1, 0, 0x7F00),
        ("vadd.u32.u32.u32.sat d, a, b", 1, 0xFFFFFFFF, 0, 0),
        ("vadd.s32.u32.u32.sat d, a, b", 1, 0xFFFFFFFF, 0, 0x7FFFFFFF),
        ("vadd.u32.s32.u32 d, a.b2, b.h1, c", 0xFF0000, 0x30000, 9, 2),
        ("vadd.u32.u32.u32 d.h1, a, b, c", 0x50001, 1, 0xAAAABBBB, 0x5BBBB),
        ("vadd.s32.s32.s32.max d, a, b, c", 0xFFFFFFFF, 0x80000000, 0x80, 0x7FFFFFFF),
        ("vmin.u32.s32.u32.min d, a, b, c", 0xFFFFFFFF, 0, 0x80000000, 0x80000000),
        ("vshl.u32.u32.u32.sat.clamp d, a, b", 0x80, 32, 0, 0),
        ("vshl.u32.u32.u32.sat.clamp d.b0, a, b, c", 0x81, 1, 0, 2),
        ("vshr.s32.s32.u32.wrap d, a, b", 0x80000000, 33, 0, 0xC0000000),
        ("vset.s32.s32.ge.max d, a, b, c", 0, 1, 0xFFFFFFFF, 0),
        ("vmad.s32.u32.s32.sat d, a, b, c", 0x80000000, 0x7F, 0x1F, 0x80000000),
        ("vmad.u32.u32.u32.shr7 d, a, b, c", 0, 0, 0xFFFFFFFF, 0xFFFFFFFF),
        ("vmad.u32.u32.u32.sat d, -a, -b, -c", 2, 3, 7, 0xFFFFFFFF),
        ("vmad.u32.u32.u32.po d, a, b, c", 2, 3, 7, 14),
        ("vavrg2.s32.s32.s32 d, a, b, c", 0xFFFF0001, 0, 0, 0xFFFF0001),
        ("vadd4.u32.u32.u32.sat d.b30, a.b4567, b.b0000, c", 0x10, 0x010203F8, 0xAABBCCDD, 0xFFBBCC11),
        ("vset2.u32.u32.lt d.h0, a, b, c", 1, 0x50002, 0x70007, 0x70001),
        ("vsub4.s32.u32.u32.add d, a, b, c", 0, 0x01020304, 100, 90),
    ],
)
def test_result(instruction, a, b, c, d):
    words = np.array([a, b, c, 0x5A5A5A5A], np.uint32)
    ptxemu.launch(KERNEL.format(instruction), words)
    assert words[3] == d


@pytest.mark.parametrize(
    "instruction",
    [
        "vadd.u32.u32.u32.add d.b0, a, b, c",
        "vadd.u32.u32.u32 d.b0, a, b",
        "vmad.u32.u32.u32 d, -a, b, -c",
        "vmad.u32.u32.u32.po d, a, -b, c",
        "vadd4.u32.u32.u32 d.b01, a, b, c",
    ],
)
def test_refused(instruction):
    with pytest.raises(ptxemu.Refused):
        ptxemu.load(KERNEL.format(instruction))
