"""Seeded kernels without races, made of what fusion must get right: guards, loops, memory, warps and calls."""

import random
from typing import NamedTuple

WORDS = 16
"""Of input, and of output, for each thread."""

_HEAD = """.version 7.8
.target sm_86
.address_size 64
.func (.param .b32 sum) mix(.param .align 4 .b8 pair[8]) {
    .reg .b32 %x, %y; .reg .pred %q; .local .b32 kept;
    ld.param.b32 %x, [pair]; ld.param.b32 %y, [pair+4]; st.local.b32 [kept], %x;
    setp.lt.u32 %q, %x, %y; @%q bra LATE;
    st.param.b32 [sum], %y; ret;
    LATE: ld.local.b32 %x, [kept]; call (%x), triple, (%x); xor.b32 %x, %x, %y; st.param.b32 [sum], %x; ret;
}
.entry k(.param .u64 output, .param .u64 input, .param .u64 counters) {
    .reg .b32 %r<8>, %t, %n, %i, %s, %own, %turns<4>, %once<999>; .reg .b64 %d<2>, %in, %out, %all, %at, %count;
    .reg .pred %p<3>, %again;
    .shared .align 16 .b8 tile[4096]; .local .align 16 .b8 stack[16];
    ld.param.u64 %out, [output]; ld.param.u64 %all, [input]; ld.param.u64 %count, [counters];
    mov.u32 %t, %tid.x; mov.u32 %n, %ntid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, %n, %t;
    mad.wide.u32 %in, %i, 64, %all; mad.wide.u32 %out, %i, 64, %out;
    mov.u32 %own, tile; mad.lo.u32 %own, %t, 16, %own;
    ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%in]; ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%in+16];
    setp.lt.u32 %p0, %r0, %r1; setp.lt.u32 %p1, %t, 37;
""".replace(".func", ".func (.reg .b32 %z) triple(.reg .b32 %w) { mul.lo.u32 %z, %w, 3; ret; }\n.func")
_TAIL = """
    st.global.v4.b32 [%out], {%r0, %r1, %r2, %r3}; st.global.v4.b32 [%out+16], {%r4, %r5, %r6, %r7};
    selp.b64 %d0, %d0, %d1, %p2; st.global.b64 [%out+32], %d0;
}"""

# In these, R is any register, X a register or a constant, P a predicate, D a 64-bit register and K a word's offset.
_SINGLE = [
    *(f"{name} R, R, X" for name in "add.u32 mul.hi.s32 xor.b32 shl.b32 shr.s32 min.s32 rem.u32".split()),
    *(f"{name} R, R, R" for name in "add.rn.f32 mul.rz.f32 max.f32 add.rn.f16x2".split()),
    *(
        "fma.rn.f32 R, R, R, R",
        "prmt.b32 R, R, R, X",
        "selp.b32 R, R, X, P",
        "ex2.approx.f32 R, R",
        "mov.b32 R, X",
    ),
    *("setp.lt.u32 P, R, X", "setp.gt.and.s32 P|%p2, R, R, !P", "add.cc.u32 R, R, X", "addc.u32 R, R, X"),
    *("mad.wide.s32 D, R, R, D", "mov.b64 {%r1, %r6}, D", "cvt.s32.s8 R, R", "activemask.b32 R"),
    *(
        "ld.global.b32 R, [%in+K]",
        "ld.s8 R, [%in+K]",
        "ld.global.b32 R, [%all+K]",
        "ld.global.b64 D, [%in+40]",
    ),
    *("st.global.b32 [%out+48+K], R", "ld.b32 R, [%out+48+K]", "st.u8 [%out+49+K], R"),
    *("st.shared.b32 [%own+K], R", "ld.shared.b32 R, [%own+K]", "ld.shared.v2.b32 {%r2, %r5}, [%own+8]"),
    *("st.local.b32 [stack+K], R", "ld.local.b32 R, [stack+K]", "call (R), triple, (R)"),
]
_ANYWHERE = [
    "mad.wide.u32 %at, %i, 4, %all; ld.global.b32 R, [%at+K]; ld.global.b32 R, [%at+K]",
    "and.b32 T, R, 15; mad.wide.u32 %at, T, 4, %in; ld.global.b32 R, [%at]",
    "cvta.local.u64 %at, stack; selp.b64 %at, %at, %in, P; ld.b32 R, [%at+K]",
    "mul.lo.u32 T, R, X; st.global.b32 [%out+48+K], T; ld.global.b32 R, [%in+K]; add.u32 R, T, R",
    "activemask.b32 T; shfl.sync.idx.b32 R|P, R, R, 31, T",
    "activemask.b32 T; vote.sync.ballot.b32 R, P, T",
    "{ .param .align 4 .b8 two[8]; .param .b32 one; st.param.b32 [two], R; st.param.b32 [two+4], R;"
    " call (one), mix, (two); ld.param.b32 R, [one]; }",
    "cp.async.ca.shared.global [%own], [%in+32], 16, P; cp.async.wait_all",
]
_ALL_TOGETHER = [
    *(
        "shfl.sync.down.b32 R|P, R, 3, 31, -1",
        "shfl.sync.up.b32 R, R, R, 0x1800, -1",
        "vote.sync.any.pred P, P, -1",
    ),
    "bar.sync 0; add.u32 T, %t, 33; rem.u32 T, T, %n; mov.u32 %s, tile; mad.lo.u32 %s, T, 16, %s;"
    " ld.shared.b32 R, [%s+K]; bar.sync 0",
    "bar.sync 0; ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {R}, [%own]; bar.sync 0",
    "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r3}, {R, R}, {R}, {R, R}",
    "redux.sync.max.s32 R, R, -1",
]
_ATOMICS = ["atom.global.add.u32 R, [%count+K], R", "atom.global.exch.b32 R, [%count+K], R"]
_FAULTS = [
    "and.b32 T, R, 63; setp.eq.u32 %again, T, 0; @%again st.global.b32 [%out+2], R",
    "and.b32 T, R, 63; setp.eq.u32 %again, T, 0; @%again ld.shared.b32 R, [%own+4096]",
    "and.b32 T, R, 63; setp.eq.u32 %again, T, 0; @%again trap",
]


class RandomKernel(NamedTuple):
    ptx: str
    grid: int
    block: int


def random_kernel(seed):
    choose = random.Random(seed)
    grid, block = choose.choice([1, 2, 5, 9]), choose.choice([1, 7, 32, 33, 64, 100, 256])
    extras = _ATOMICS * (seed % 4 == 1) + _FAULTS * (seed % 4 == 2)
    names = iter(range(999))

    def spelled(template):
        temporary = f"%once{next(names)}"
        choices = {
            "R": lambda: f"%r{choose.randrange(8)}",
            "X": lambda: choose.choice([f"%r{choose.randrange(8)}", "1", "5", "0x80000001"]),
            "P": lambda: f"%p{choose.randrange(2)}",
            "D": lambda: f"%d{choose.randrange(2)}",
            "K": lambda: str(4 * choose.randrange(4)),
            "T": lambda: temporary,
        }
        return "".join(choices[c]() if c in choices else c for c in template) + ";" * (template[0] != "{")

    def statements(count, depth, together):
        return "\n".join(statement(depth, together) for _ in range(count))

    def statement(depth, together):
        kind, label, inner = choose.random(), f"L{next(names)}", choose.randrange(1, 6)
        if kind < 0.08 and depth < 2:
            return f"@%p{choose.randrange(2)} bra {label};\n{statements(inner, depth + 1, False)}\n{label}:"
        if kind < 0.18 and depth < 2:
            uniform, turns = choose.random() < 0.6, f"%turns{depth}"
            start = f"mov.u32 {turns}, 3;" if uniform else spelled(f"and.b32 {turns}, R, 3")
            end = f"sub.s32 {turns}, {turns}, 1; setp.ge.s32 %again, {turns}, 0; @%again bra {label};"
            return f"{start}\n{label}:\n{statements(inner, depth + 1, together and uniform)}\n{end}"
        if kind < 0.45:
            return spelled(choose.choice(_ANYWHERE + extras + _ALL_TOGETHER * together))
        return spelled(choose.choice(["", "", "@P ", "@!P "]) + choose.choice(_SINGLE))

    return RandomKernel(_HEAD + statements(14, 0, True) + _TAIL, grid, block)
