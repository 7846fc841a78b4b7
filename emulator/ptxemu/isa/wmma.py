"""wmma: loading, multiplying and storing fragments. Their layout is the one that ptxas gives for sm_86."""

from collections.abc import Iterator

import numpy as np

from ptxemu.interface import Threads
from ptxemu.isa import fragments, mma
from ptxemu.isa.form import Form
from ptxemu.isa.fragments import Fragment
from ptxemu.isa.notation import Since, collective
from ptxemu.numeric.arrays import UNSIGNED, Array, ArrayLanes, array_of

_K16 = "m16n16k16 m8n32k16 m32n8k16"
_NEEDS = {
    **dict.fromkeys(("m8n32k16", "m32n8k16"), Since(6.1)),
    **dict.fromkeys(("s8", "u8", "s32"), Since(6.3, 72)),
    **dict.fromkeys(("m8n8k32", "m8n8k128"), Since(6.3, 75)),
    **dict.fromkeys(("bf16", "m16n16k8", "m8n8k4"), Since(7.0, 80)),
    "and": Since(7.1, 80),
    "shared::cta": Since(7.8),
}


def _fragment(form: Form, matrix: str, element: str) -> Fragment:
    m, n, k = mma.shape_of(form)
    if matrix in "cd":
        return fragments.accumulator(mma.width_of(element), m, n)
    width, depth = mma.in_words(element, k)
    # m8n32k16 is computed transposed, with B on the left.
    return fragments.wmma_factor(width, m if matrix == "a" else n, depth, on_left=(matrix == "a") == (m >= n))


def _registers(form: Form, matrix: str, element: str) -> int:
    """An f16 factor always has eight. Loads repeat those needed, and wmma.mma reads the first."""
    return 8 if matrix in "ab" and element == "f16" else _fragment(form, matrix, element).registers


def _accesses(threads: Threads, form: Form, base: Array, stride: Array | None) -> tuple[int, Iterator[Array]]:
    """The width and the addresses of a lane's accesses: whole registers where memory has them in one piece."""
    fragment = _fragment(form, form["matrix"], form["type"])
    along_k = form["layout"] == ("col" if form["matrix"] == "b" else "row")
    line, place = (fragment.x, fragment.k) if along_k else (fragment.k, fragment.x)
    if stride is None:
        line_bits = np.array(fragment.shape[along_k] * fragment.width)
    else:
        line_bits = stride.view(np.int32).astype(np.int64) * mma.width_of(form["type"])
    together = fragment.per_register if line[0, 0] == line[fragment.per_register - 1, 0] else 1
    offsets = (
        (line[i][threads.lane] * line_bits + place[i][threads.lane] * fragment.width) >> 3
        for i in range(0, len(line), together)
    )
    return fragment.width * together, (base + offset.view(np.uint64) for offset in offsets)


def load(threads: Threads, form: Form, a: Array, stride: Array | None = None) -> list[Array]:
    width, addresses = _accesses(threads, form, a, stride)
    registers = fragments.pack([threads.load(form.space, address, width)[0] for address in addresses], width)
    return registers * (_registers(form, form["matrix"], form["type"]) // len(registers))


def store(threads: Threads, form: Form, a: Array, r: list[Array], stride: Array | None = None) -> None:
    width, addresses = _accesses(threads, form, a, stride)
    pieces = [(word >> shift).astype(UNSIGNED[width]) for word in r for shift in range(0, 32, width)]
    for address, piece in zip(addresses, pieces, strict=True):
        threads.store(form.space, address, [piece])


def multiply(threads: Threads, form: Form, a: list[Array], b: list[Array], c: list[Array]) -> list[Array]:
    """The layout words are ignored: the loads have done any transposing."""
    left, right, addend = (
        _fragment(form, name, form[f"{name}type"] or "f16").read(threads, registers)
        for name, registers in (("a", a), ("b", b), ("c", c))
    )
    dtype, ctype = form["dtype"], form["ctype"]
    # With mixed accumulators the whole sum is done in f32.
    if (dtype, ctype) == ("f32", "f16"):
        addend = array_of(mma.widen(addend))
    d, (x, y) = addend, mma.dense_operands(left, right)
    depth = 4 if form["atype"] == "tf32" else len(x)  # ptxas builds tf32 from two of mma's m16n8k4
    for k in range(0, len(x), depth):
        part = np.s_[k : k + depth]
        d = mma.multiply_add(threads, form, x[part], y[part], d, dtype if dtype == ctype else "f32")
    if (dtype, ctype) == ("f16", "f32"):
        d = mma.narrow(ArrayLanes(d))
    return _fragment(form, "d", dtype).write(threads, d)


def _same_factors(form: Form) -> str | None:
    return None if form["atype"] == form["btype"] else "wmma.mma needs the same type for A and B"


_COMMON = {"since": Since(6.0, 70), "needs": _NEEDS, "anchored": True}
_MEMORY = {
    "space": "global shared shared::cta",
    "braced": "d r",
    "register": lambda form: mma.register_type(form["type"]),
    "count": lambda form: _registers(form, form["matrix"], form["type"]),
    **_COMMON,
}
_PRODUCT = {
    "rnd": mma.ROUNDINGS,
    "op": "xor and",
    "check": _same_factors,
    **mma.fragment_operands(lambda form, name: _registers(form, name, form[f"{name}type"] or "f16")),
    **_COMMON,
}


def _declare(sync: str, **options: object) -> None:
    for shapes, factors, accumulators, types in (
        (_K16, "f16", "f16 f32", ".dtype.ctype"),
        (_K16, "bf16", "f32", ".dtype.atype.btype.ctype"),
        (_K16, "u8 s8", "s32", ".dtype.atype.btype.ctype{.satfinite}"),
        ("m16n16k8", "tf32", "f32", ".dtype.atype.btype.ctype"),
        ("m8n8k4", "f64", "f64", "{.rnd}.dtype.atype.btype.ctype"),
        ("m8n8k32", "u4 s4", "s32", ".dtype.atype.btype.ctype{.satfinite}"),
        ("m8n8k128", "b1", "s32", ".dtype.atype.btype.ctype.op.popc"),
    ):
        either = "row col"
        alayout, blayout = ("row", "col") if factors in ("u4 s4", "b1") else (either, either)
        transfer = f".matrix{sync}.layout.shape{{.space}}.type"
        memory = {"shape": shapes, **_MEMORY, **options}
        for matrix, layout, type in (
            ("a", alayout, factors),
            ("b", blayout, factors),
            ("c", either, accumulators),
        ):
            pattern = f"wmma.load{transfer} d:register*count, [a]{{, stride:u32}}"
            collective(pattern, matrix=matrix, layout=layout, type=type, **memory)(load)
        pattern = f"wmma.store{transfer} [a], r:register*count{{, stride:u32}}"
        collective(pattern, matrix="d", layout=either, type=accumulators, **memory)(store)
        collective(
            f"wmma.mma{sync}.alayout.blayout.shape{types} {mma.OPERANDS}",
            alayout=alayout,
            blayout=blayout,
            shape=shapes,
            **mma.element_types(factors, accumulators),
            **_PRODUCT,
            **options,
        )(multiply)


_declare(".sync.aligned")
_declare(".sync", removed=Since(6.3))
