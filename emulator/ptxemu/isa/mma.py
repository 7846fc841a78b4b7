"""mma and mma.sp: D = A * B + C, with the matrices spread over a warp's registers."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import cycle
from typing import Any

import numpy as np

from ptxemu.interface import Threads
from ptxemu.isa import fragments
from ptxemu.isa.form import Form
from ptxemu.isa.fragments import Fragment
from ptxemu.isa.notation import Since, collective, newer
from ptxemu.numeric import floats, tensor
from ptxemu.numeric.arrays import Array, ArrayLanes, array_of
from ptxemu.numeric.formats import F16, F32, F64
from ptxemu.numeric.lanes import Lanes

ROUNDINGS = "rn rz rm rp"
_REGISTER_TYPES = {
    **{"f16": "f16x2", "bf16": "bf16x2", "tf32": "tf32", "f32": "f32", "s32": "s32", "f64": "f64"},
    **dict.fromkeys(("u8", "s8", "u4", "s4", "b1"), "b32"),
}
"""By the type of the elements that they hold."""


@lru_cache(maxsize=1024)
def shape_of(form: Form) -> tuple[int, int, int]:
    m, n, k = map(int, re.findall(r"\.m(\d+)n(\d+)k(\d+)", str(form))[0])
    return m, n, k


@lru_cache(maxsize=1024)
def types_of(form: Form) -> dict[str, str]:
    """The elements of d, a, b and c. A load or store names one type, and wmma.mma leaves out .f16 factors."""
    named = [word for word in form.words if word in _REGISTER_TYPES]
    if len(named) == 2:
        named[1:1] = "f16", "f16"
    return dict(zip("dabc", cycle(named)))


def width_of(element: str) -> int:
    return int(element.lstrip("bfstu"))


def register_type(element: str) -> str:
    return _REGISTER_TYPES[element]


def multiply_add(threads: Threads, form: Form, a: Array, b: Array, c: Array, accumulator: str) -> Array:
    """C plus the products of a and b, whose shapes broadcast to (k, m, n, warps)."""
    core, factors = threads.launch.profile.tensor_core, types_of(form)["a"]
    if factors == "f64":
        total: Lanes = ArrayLanes(c)
        for x, y in zip(a, b, strict=True):
            x, y = np.broadcast_arrays(x, y)
            total = floats.fma(F64, ArrayLanes(x), ArrayLanes(y), total, form["rnd"] or "rn")
        return array_of(total)
    if factors == "b1":
        combined = a ^ b if "xor" in form else a & b
        return np.asarray(c + np.bitwise_count(combined).sum(axis=0, dtype=np.uint32))
    if accumulator == "s32":
        a, b = _integers(a, factors), _integers(b, types_of(form)["b"])
        return tensor.integer_sum(core, a, b, c, width_of(factors), saturate="satfinite" in form)
    return tensor.float_sum(core, a, b, c, factors, accumulator)


def dense_operands(a: Array, b: Array) -> tuple[Array, Array]:
    """From (m, k, warps) and (n, k, warps)."""
    return a.swapaxes(0, 1)[:, :, None], b.swapaxes(0, 1)[:, None]


def _integers(bits: Array, element: str) -> Array:
    sign = 1 << width_of(element) - 1 if element[0] == "s" else 0
    return np.asarray((bits.view(np.int32) ^ sign) - sign)


def in_words(element: str, depth: int) -> tuple[int, int]:
    """The width and the number of the elements along k. Single bits are handled 32 at a time."""
    return (32, depth // 32) if element == "b1" else (width_of(element), depth)


def _fragment(form: Form, operand: str) -> Fragment:
    m, n, k = shape_of(form)
    quad_pairs = "m8n8k4" in form and types_of(form)["a"] == "f16"
    if operand in "cd":
        width = width_of(types_of(form)[operand])
        return fragments.quad_pair_accumulator(width) if quad_pairs else fragments.accumulator(width, m, n)
    if quad_pairs:
        return fragments.quad_pair_factor(form[f"{operand}layout"] == ("row" if operand == "a" else "col"))
    width, depth = in_words(types_of(form)["a"], k)
    if operand == "a":
        return fragments.mma_factor(width, m, depth // 2 if form["spvariant"] else depth)
    return fragments.mma_factor(width, n, depth)


def fragment_operands(registers: Callable[[Form, str], int]) -> dict[str, Any]:
    """The options that make d, a, b and c vectors of so many registers."""
    return {
        "where": "d:dreg*dcount a:areg*acount b:breg*bcount c:creg*ccount e:b32",
        "braced": "d a b c",
        **{f"{name}reg": lambda form, name=name: register_type(types_of(form)[name]) for name in "dabc"},
        **{f"{name}count": lambda form, name=name: registers(form, name) for name in "dabc"},
    }


def _read(threads: Threads, form: Form, **operands: list[Array]) -> list[Array]:
    return [_fragment(form, name).read(threads, registers) for name, registers in operands.items()]


def _shape_word(form: Form) -> str:
    return "m{}n{}k{}".format(*shape_of(form))


def _same_accumulators(form: Form) -> str | None:
    types = types_of(form)
    return None if types["d"] == types["c"] else f"with .{_shape_word(form)}, .dtype must equal .ctype"


_AMPERE = Since(7.0, 80)
_OPERANDS = fragment_operands(lambda form, operand: _fragment(form, operand).registers)
_DENSE = _OPERANDS | {
    "since": Since(6.5, 75),
    "needs": {
        **dict.fromkeys(("m16n8k16", "m16n8k32", "m16n8k64", "m16n8k128", "m16n8k256"), _AMPERE),
        **dict.fromkeys(("bf16", "tf32", "f64"), _AMPERE),
        "b1": Since(7.0),
        "and": Since(7.1, 80),
    },
    "check": _same_accumulators,
}
HALF_OR_SINGLE = {"dtype": "f16 f32", "ctype": "f16 f32"}
BYTES = {"atype": "u8 s8", "btype": "u8 s8"}
NIBBLES = {"atype": "u4 s4", "btype": "u4 s4"}


@collective("mma.sync.aligned.m16n8k8.row.col.dtype.f16.f16.ctype d, a, b, c", **HALF_OR_SINGLE, **_DENSE)
@collective("mma.sync.aligned.m16n8k16.row.col.dtype.f16.f16.ctype d, a, b, c", **HALF_OR_SINGLE, **_DENSE)
@collective("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 d, a, b, c", **_DENSE)
@collective("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 d, a, b, c", **_DENSE)
@collective("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 d, a, b, c", **_DENSE)
@collective("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 d, a, b, c", **_DENSE)
@collective("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64{.rnd} d, a, b, c", rnd=ROUNDINGS, **_DENSE)
@collective(
    "mma.sync.aligned.shape.row.col{.satfinite}.s32.atype.btype.s32 d, a, b, c",
    shape="m8n8k16 m16n8k16 m16n8k32",
    **BYTES,
    **_DENSE,
)
@collective(
    "mma.sync.aligned.shape.row.col{.satfinite}.s32.atype.btype.s32 d, a, b, c",
    shape="m8n8k32 m16n8k32 m16n8k64",
    **NIBBLES,
    **_DENSE,
)
@collective(
    "mma.sync.aligned.shape.row.col.s32.b1.b1.s32.bitOp.popc d, a, b, c",
    shape="m8n8k128 m16n8k128 m16n8k256",
    bitOp="xor and",
    **_DENSE,
)
def dense(threads: Threads, form: Form, a: list[Array], b: list[Array], c: list[Array]) -> list[Array]:
    left, right, addend = _read(threads, form, a=a, b=b, c=c)
    d = multiply_add(threads, form, *dense_operands(left, right), addend, types_of(form)["d"])
    return _fragment(form, "d").write(threads, d)


def _selectors(form: Form) -> int:
    """A warp holds 16 nibbles of metadata for each row, and f selects among as many sets as fit in them."""
    width = width_of(types_of(form)["a"])
    return (1024 if width >= 16 else 512) // (width * shape_of(form)[2])


def _legal_sparse(form: Form) -> str | None:
    selectors = _selectors(form)
    if "m16n8k32" in form and "f16" in form and types_of(form)["d"] == "f32":
        selectors = 4  # ptxas lets 2 and 3 pass here, but a card does not run them.
    if form.details and not 0 <= form.immediate("f") < selectors:
        return f"the sparsity selector must be from 0 to {selectors - 1}"
    return _same_accumulators(form)


_SPARSE = _OPERANDS | {
    "spvariant": "sp sp::ordered_metadata",
    "since": Since(7.1, 80),
    "needs": {"sp::ordered_metadata": Since(8.5)},
    "check": _legal_sparse,
    "no_constants": "e",
    "loose_floats": True,
}
_SPARSE_F16 = _SPARSE | HALF_OR_SINGLE


@collective(
    "mma.spvariant.sync.aligned.m16n8k16.row.col.dtype.f16.f16.ctype d, a, b, c, e, #f", **_SPARSE_F16
)
@collective(
    "mma.spvariant.sync.aligned.m16n8k32.row.col.dtype.f16.f16.ctype d, a, b, c, e, #f", **_SPARSE_F16
)
@collective("mma.spvariant.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 d, a, b, c, e, #f", **_SPARSE)
@collective("mma.spvariant.sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32 d, a, b, c, e, #f", **_SPARSE)
@collective("mma.spvariant.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 d, a, b, c, e, #f", **_SPARSE)
@collective("mma.spvariant.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32 d, a, b, c, e, #f", **_SPARSE)
@collective(
    "mma.spvariant.sync.aligned.shape.row.col{.satfinite}.s32.atype.btype.s32 d, a, b, c, e, #f",
    shape="m16n8k32 m16n8k64",
    **BYTES,
    **_SPARSE,
)
@collective(
    "mma.spvariant.sync.aligned.shape.row.col{.satfinite}.s32.atype.btype.s32 d, a, b, c, e, #f",
    shape="m16n8k64 m16n8k128",
    **NIBBLES,
    **_SPARSE,
)
def sparse(
    threads: Threads, form: Form, a: list[Array], b: list[Array], c: list[Array], e: Array
) -> list[Array]:
    """Only the stored half of A is multiplied, so the rows of B that it skips have no effect."""
    if form.immediate("f") >= _selectors(form):
        reason = f"with .{_shape_word(form)}, the sparsity selector must be below {_selectors(form)}"
        raise threads.fault("illegal instruction", reason)
    left, right, addend = _read(threads, form, a=a, b=b, c=c)
    _, n, k = shape_of(form)
    columns = fragments.sparse_columns(
        threads.by_warp(e).T, width_of(types_of(form)["a"]), k, form.immediate("f")
    )
    chosen = right[np.arange(n)[:, None], columns.swapaxes(0, 1)[:, :, None], np.arange(right.shape[-1])]
    d = multiply_add(threads, form, left.swapaxes(0, 1)[:, :, None], chosen, addend, types_of(form)["d"])
    return _fragment(form, "d").write(threads, d)


def _no_narrowing(form: Form) -> str | None:
    return "an .f32 C needs an .f32 D" if (form["dtype"], form["ctype"]) == ("f16", "f32") else None


@collective(
    "mma.sync.aligned.m8n8k4.alayout.blayout.dtype.f16.f16.ctype d, a, b, c",
    alayout="row col",
    blayout="row col",
    since=Since(6.4, 70),
    check=_no_narrowing,
    **HALF_OR_SINGLE,
    **_OPERANDS,
)
def quad_pairs(threads: Threads, form: Form, a: list[Array], b: list[Array], c: list[Array]) -> list[Array]:
    """Tensor cores since Ampere lack this shape, so ptxas computes its four products with ordinary f32 sums."""
    left, right, addend = _read(threads, form, a=a, b=b, c=c)
    x, y = np.broadcast_arrays(left[:, None], right.reshape(4, 8, 4, -1).repeat(8, axis=0))
    p = [floats.multiply(F32, widen(x[:, :, k]), widen(y[:, :, k])) for k in range(4)]
    start = widen(addend) if form["ctype"] == "f16" else ArrayLanes(addend)

    def add(*terms: Lanes) -> Lanes:
        return floats.add(F32, add(*terms[:-1]), terms[-1]) if len(terms) > 1 else terms[0]

    if form["dtype"] == "f32":
        d = array_of(add(start.constant(0), *p, start))
    else:
        d = narrow(add(start, add(p[0], p[1]), add(p[2], p[3])))
    return _fragment(form, "d").write(threads, d)


def widen(halves: Array) -> Lanes:
    return floats.convert(F32, F16, ArrayLanes(halves.astype(np.uint16)))


def narrow(singles: Lanes) -> Array:
    return array_of(floats.convert(F16, F32, singles))


_FP8 = {"f8type": "e4m3 e5m2"}
newer(
    "mma.sync.aligned.shape.row.col.dtype.f8type.f8type.ctype",
    89,
    shape="m16n8k16 m16n8k32",
    **HALF_OR_SINGLE,
    **_FP8,
)
newer(
    "mma.spvariant.sync.aligned.m16n8k64.row.col.f32.f8type.f8type.f32",
    89,
    spvariant=_SPARSE["spvariant"],
    **_FP8,
)
newer("mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.f16.f8type.f8type.f16", 120, **_FP8)
newer(
    "mma.sync.aligned.shape.row.col.f64.f64.f64.f64{.rnd}",
    90,
    shape="m16n8k4 m16n8k8 m16n8k16",
    rnd=ROUNDINGS,
)
newer("mma.variety...", 120, variety="kind::f8f6f4 kind::mxf4 kind::mxf4nvf4 kind::mxf8f6f4")
