"""Faults that show only beyond the first warp, block or axis, and instructions that do nothing."""

import re

import ptxemu
from planting import Fault, function

_KERNEL_START = re.compile(r"\.entry\b[^{]*\{")
_THREAD = """
    .reg .u32 %fault_at, %fault_term, %fault_size;
    .reg .pred %fault;
    mov.u32 %fault_at, %tid.z;
    mov.u32 %fault_size, %ntid.y;
    mov.u32 %fault_term, %tid.y;
    mad.lo.u32 %fault_at, %fault_at, %fault_size, %fault_term;
    mov.u32 %fault_size, %ntid.x;
    mov.u32 %fault_term, %tid.x;
    mad.lo.u32 %fault_at, %fault_at, %fault_size, %fault_term;
"""
"""Leaves the thread's number in %fault_at, and %tid.x in %fault_term."""
_FIRST_WARP = "setp.lt.u32 %fault, %fault_at, 32;"


def _is(register, value):
    return f"mov.u32 %fault_at, {register}; setp.eq.u32 %fault, %fault_at, {value};"


def rewriting(*replacements, opening=""):
    """Each replacement is a pattern and what takes its place. The kernel then begins with `opening`."""

    def launch(right, ptx, *arguments, **keywords):
        for pattern, replacement in replacements:
            ptx = re.sub(pattern, replacement, ptx)
        ptx = _KERNEL_START.sub(lambda start: start[0] + _THREAD + opening, ptx)
        return right(ptx, *arguments, **keywords)

    return function(ptxemu, "launch", launch)


def only_where(condition, mnemonic):
    return rewriting((rf"(?m)^ +(?={mnemonic})", "@%fault "), opening=condition)


FAULTS = [
    Fault(
        "mma runs in warp 0 only",
        r"mma\.sync\.aligned\.m16n8k(8|16)\.row\.col\.f32\.(b?f16)\.\2\.f32",
        only_where(_FIRST_WARP, r"mma\."),
    ),
    Fault(
        "wmma.mma runs in warp 0 only",
        r"wmma\.mma\.sync\.aligned\.row\.row\.m\w+\.f16\.f16",
        only_where(_FIRST_WARP, r"wmma\.mma"),
    ),
    Fault(
        "wmma.store runs in warp 0 only",
        r"wmma\.store\.d\.sync\.aligned\.row\.m\w+\.shared\.f32",
        only_where(_FIRST_WARP, r"wmma\.store"),
    ),
    Fault(
        "ldmatrix runs in warp 0 only",
        r"ldmatrix\..*\.shared\.b16",
        only_where(_FIRST_WARP, "ldmatrix"),
    ),
    Fault("shfl runs in block 0 only", r"shfl\..*", only_where(_is("%ctaid.x", 0), "shfl")),
    Fault(
        "vote runs only where %tid.z is 0",
        r"vote\.sync\.(ballot|any)\..*",
        only_where(_is("%tid.z", 0), "vote"),
    ),
    Fault(
        "an mbarrier drops no thread where %ctaid.y is not 0",
        r"mbarrier\.arrive_drop\.shared\.b64",
        only_where(_is("%ctaid.y", 0), r"mbarrier\.arrive_drop"),
    ),
    Fault(
        "shfl takes %tid.x for the lane",
        r"shfl\.sync\.bfly\.b32",
        rewriting(
            (r"(?m)^ +(?=shfl\.sync\.bfly)", "xor.b32 %r2, %r2, %fault_at; "),
            opening="xor.b32 %fault_at, %fault_at, %fault_term;",
        ),
    ),
    Fault(
        "a barrier waits for %ntid.x threads",
        r"bar\.sync",
        rewriting(
            (r"bar\.sync 0;", "@%fault bar.sync 0; @!%fault bar.sync 0, %fault_size;"),
            opening=_is("%ntid.y", 1)
            + "add.u32 %fault_size, %fault_size, 31; and.b32 %fault_size, %fault_size, -32;",
        ),
    ),
    Fault(
        "local memory is found by %tid.x alone",
        r"(ld|st)\.local\.s64",
        rewriting(
            (r"\.local \.align 16 \.b8 lvar\[16\];", ""),
            (r"\blvar\b", "%fault_cell"),
            (r"\.local\b", ".shared"),
            opening=".shared .align 16 .b8 cells[16384]; .reg .u64 %fault_cell; mov.u64 %fault_cell, cells;"
            "mad.wide.u32 %fault_cell, %fault_term, 16, %fault_cell;",
        ),
    ),
    Fault(
        "isspacep is skipped",
        r"isspacep\.(local|param|param::entry)",
        rewriting((r"isspacep\.(local|param\S*) %[^;]*;", "")),
    ),
    Fault(
        "cvta.to gives 0",
        r"cvta\.to\.(local|const|shared|shared::cta)\.u64",
        rewriting((r"cvta\.to\.(?:local|const|shared\S*)\.u64 (%\w+),[^;]*;", r"mov.u64 \1, 0;")),
    ),
    Fault(
        "mbarrier.arrive_drop gives a token of 0",
        r"mbarrier\.arrive_drop\.(?!.*noComplete).*",
        rewriting((r"mbarrier\.arrive_drop\S* (%\w+),[^;]*;", r"\g<0> mov.b64 \1, 0;")),
    ),
]
