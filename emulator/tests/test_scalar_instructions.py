"""Known answers, one instruction at a time. They come from the manual, or from what sm_86 cards do."""

import numpy as np
import pytest

import ptxemu
from scalar_support import module, run

H2, H3 = "%h0, %h1, %h2", "%h0, %h1, %h2, %h3"
R1, R2, R3 = "%r0, %r1", "%r0, %r1, %r2", "%r0, %r1, %r2, %r3"
D1, D2, D3 = "%d0, %d1", "%d0, %d1, %d2", "%d0, %d1, %d2, %d3"
INF64, NAN_A, NAN_B, QUIET = 0x7FF << 52, 0x7FF0000000000001, 0xFFF0000000000002, 1 << 51

ANSWERS = [
    # Half precision
    (f"add.rn.sat.f16 {H2}", (0x3C00, 0x3C00), 0x3C00),
    (f"add.sat.f16 {H2}", (0x8000, 0x8000), 0),
    (f"fma.rn.f16 {H3}", (0x3E00, 0x3956, 0x0001), 0x3C01),
    (f"fma.rn.ftz.f16 {H3}", (0x0400, 0x3800, 0), 0),
    (f"fma.rn.bf16 {H3}", (0x3FC0, 0x3F83, 0x0001), 0x3FC5),
    (f"fma.rn.relu.f16x2 {R3}", (0xFE00BC00, 0x3C003C00, 0), 0x7FFF0000),
    (f"min.f16 {H2}", (0x7D00, 0xBC00), 0xBC00),
    (f"max.f16 {H2}", (0xBC00, 0xFE00), 0xBC00),
    (f"min.f16 {H2}", (0x7D00, 0xFE00), 0x7FFF),
    (f"max.NaN.f16 {H2}", (0x3C00, 0xFE00), 0x7FFF),
    (f"min.f16 {H2}", (0, 0x8000), 0x8000),
    (f"min.f16 {H2}", (0x8000, 0), 0x8000),
    (f"max.f16 {H2}", (0, 0x8000), 0),
    (f"max.f16 {H2}", (0x8000, 0), 0),
    (f"min.xorsign.abs.f16 {H2}", (0xFE00, 0x3C00), 0xBC00),
    # Flushing comes after rounding with an unlimited exponent
    (f"mul.rn.ftz.f32 {R2}", (0x00800000, 0x3F7FFFFF), 0),
    (f"mul.rn.ftz.f32 {R2}", (0x00800001, 0x3F7FFFFE), 0x00800000),
    (f"fma.rn.ftz.f32 {R3}", (0x9ABCDEF0, 0x00A810A5, 0x00800000), 0x00800000),
    ("cvt.rn.ftz.f32.f64 %r0, %d1", (0x380FFFFFEFFFFFFF,), 0),
    ("cvt.rn.ftz.f32.f64 %r0, %d1", (0x380FFFFFF0000000,), 0x00800000),
    ("cvt.rp.ftz.f16.f32 %h0, %r1", (1,), 1),
    ("cvt.rp.ftz.bf16.f32 %h0, %r1", (1,), 0),
    # NaNs
    (f"neg.f32 {R1}", (0x7F800001,), 0x7FFFFFFF),
    (f"abs.f64 {D1}", (NAN_B,), NAN_B | QUIET),
    (f"sub.rn.f64 {D2}", (INF64, INF64), 0xFFF8 << 48),
    (f"sub.rz.f64 {D2}", (NAN_A, NAN_B), NAN_B | QUIET),
    (f"div.rn.f64 {D2}", (NAN_A, NAN_B), NAN_A | QUIET),
    (f"min.f64 {D2}", (NAN_A, NAN_B), NAN_B | QUIET),
    (f"fma.rn.f64 {D3}", (NAN_A, 0, NAN_B), NAN_B | QUIET),
    (f"fma.rn.f64 {D3}", (0, INF64, NAN_A), NAN_A | QUIET),
    # Conversions
    (f"cvt.rna.tf32.f32 {R1}", (0x3F801000,), 0x3F802000),
    (f"cvt.rna.tf32.f32 {R1}", (0x7F7FF000,), 0x7F800000),
    (f"cvt.rna.tf32.f32 {R1}", (0xFF800001,), 0xFF800000),
    (f"cvt.rna.satfinite.tf32.f32 {R1}", (0xFF7FF000,), 0xFF7FE000),
    (f"cvt.rna.satfinite.tf32.f32 {R1}", (0x7FFFFFFF,), 0x7FFFC000),
    (f"cvt.f32.f32 {R1}", (0xFF800001,), 0xFF800001),
    ("cvt.f16.f16 %h0, %h1", (0xFD00,), 0x7FFF),
    ("cvt.f32.bf16 %r0, %h1", (0xFF81,), 0xFF810000),
    ("cvt.f64.f16 %d0, %h1", (0x7D99,), 0x7FFE6400 << 32),
    ("cvt.ftz.f64.f32 %d0, %r1", (0xFF800001,), 0x7FFFFFFFE0000000),
    ("cvt.rzi.u32.f64 %r0, %d1", (NAN_A,), 1 << 31),
    ("cvt.rzi.s8.f32 %h0, %r1", (0xFF800000,), 0xFF80),
    (f"cvt.pack.sat.s4.s32.b32 {R3}", (100, 0xFFFFFF00, 0xABCDEF12), 0xCDEF1278),
    # Integers
    (f"div.s64 {D2}", (5, 0), (1 << 64) - 1),
    (f"div.s64 {D2}", (1 << 63, (1 << 64) - 1), 1 << 63),
    (f"rem.s32 {R2}", (0xFFFFFFF9, 2), 0xFFFFFFFF),
    (f"bfe.u32 {R3}", (0xF0, 0x104, 0x104), 0xF),
    ("bfe.u64 %d0, %d1, %r2, %r3", (0xF0, 0x104, 4), 0),
    ("shl.b16 %h0, %h1, %r2", (1, 0x10000), 0),
    (f"fns.b32 {R3}", (0xAAAAAAAA, 3, 1 << 31), 0),
    ("add.cc.u32 %r0, %r1, %r1; subc.u32 %r0, %r2, %r1", (1, 5), 3),
    ("sub.cc.u32 %r0, %r2, %r1; addc.u32 %r0, %r2, %r1", (1, 5), 7),
    (f"prmt.f4e.b32 {R3}", (0x33221100, 0x77665544, 5), 0x44332211),
]


@pytest.mark.parametrize(
    ("instructions", "operands", "expected"), ANSWERS, ids=[row[0].split()[0] for row in ANSWERS]
)
def test_known_answer(instructions, operands, expected):
    assert hex(run(instructions, *operands)[0]) == hex(expected)


@pytest.mark.parametrize(
    ("instruction", "reason"),
    [
        (f"cvt.rn.tf32.f32 {R1}", "needs sm_90"),
        (f"add.bf16 {H2}", "needs sm_90"),
        (f"min.f32 {R3}", "needs sm_100"),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, %r1, %r2", "needs sm_89"),
        ("cvt.f32.f64 %r0, %d1", "needs one of .rn"),
        ("cvt.sat.s64.s32 %d0, %r1", ".s64 holds every .s32"),
        ("setp.lo.s32 %p0, %r1, %r2", ".s32 cannot be compared by .lo"),
    ],
)
def test_refusal(instruction, reason):
    text = module(instruction)
    with pytest.raises(ptxemu.Error, match=reason) as refusal:
        ptxemu.load(text)
    assert refusal.value.line == text.splitlines().index(f"{instruction};") + 1


def test_lop3_gives_back_each_of_its_tables():
    # The manual defines the table as the operation's result on these three constants.
    tables = range(256)
    body = "; ".join(
        f"lop3.b32 %word, %r1, %r2, %r3, {n}; setp.eq.u32 %p4, %r5, {n}; @%p4 mov.b32 %r0, %word"
        for n in tables
    )
    assert (run(body, 0xF0, 0xCC, 0xAA, 0, np.array(tables)) & 0xFF).tolist() == list(tables)


def test_fns_follows_the_manuals_search():
    def search(mask, base, offset):
        positions = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
        found = [position for position in positions if mask >> position & 1][max(abs(offset), 1) - 1 :]
        return found[0] if found else 0xFFFFFFFF

    random = np.random.default_rng(0)
    masks = np.where(np.arange(4000) % 8, random.integers(1 << 32, size=4000), 0xFFFFFFFF)
    bases, offsets = (
        random.integers(32, size=4000),
        random.integers(-33, 34, 4000) // random.integers(1, 6, 4000),
    )
    expected = list(map(search, masks.tolist(), bases.tolist(), offsets.tolist()))
    assert run(f"fns.b32 {R3}", masks, bases, offsets & 0xFFFFFFFF).tolist() == expected
