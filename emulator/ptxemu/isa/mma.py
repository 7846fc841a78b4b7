"""mma and mma.sp: D = A * B + C, with the matrices spread over a warp's registers."""

from collections.abc import Callable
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
_REGISTER_TYPES = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "tf32", "f32": "f32", "s32": "s32", "f64": "f64"}


def shape_of(form: Form) -> tuple[int, int, int]:
    m, n, k = map(int, form["shape"][1:].replace("n", "k").split("k"))
    return m, n, k


def width_of(element: str) -> int:
    return int(element.lstrip("bfstu"))


def register_type(element: str) -> str:
    return _REGISTER_TYPES.get(element, "b32")


def multiply_add(threads: Threads, form: Form, a: Array, b: Array, c: Array, accumulator: str) -> Array:
    """C plus the products of a and b, whose shapes broadcast to (k, m, n, warps)."""
    core, factors = threads.launch.profile.tensor_core, form["atype"] or "f16"
    if factors == "f64":
        total: Lanes = ArrayLanes(c)
        for x, y in zip(a, b, strict=True):
            x, y = np.broadcast_arrays(x, y)
            total = floats.fma(F64, ArrayLanes(x), ArrayLanes(y), total, form["rnd"] or "rn")
        return array_of(total)
    if factors == "b1":
        combined = a ^ b if form["op"] == "xor" else a & b
        return np.asarray(c + np.bitwise_count(combined).sum(axis=0, dtype=np.uint32))
    if accumulator == "s32":
        a, b = _integers(a, factors), _integers(b, form["btype"])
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
    quad_pairs = form["shape"] == "m8n8k4" and form["atype"] == "f16"
    if operand in "cd":
        width = width_of(form[f"{operand}type"])
        return fragments.quad_pair_accumulator(width) if quad_pairs else fragments.accumulator(width, m, n)
    if quad_pairs:
        return fragments.quad_pair_factor(form[f"{operand}layout"] == ("row" if operand == "a" else "col"))
    width, depth = in_words(form["atype"], k)
    if operand == "a":
        return fragments.mma_factor(width, m, depth // 2 if form["sp"] else depth)
    return fragments.mma_factor(width, n, depth)


def fragment_operands(registers: Callable[[Form, str], int]) -> dict[str, Any]:
    """The notation's keywords for `OPERANDS`."""
    keywords: dict[str, Any] = {"braced": "d a b c"}
    for name in "dabc":
        keywords[f"{name}reg"] = lambda form, name=name: register_type(form[f"{name}type"] or "f16")
        keywords[f"{name}count"] = lambda form, name=name: registers(form, name)
    return keywords


OPERANDS = "d:dreg*dcount, a:areg*acount, b:breg*bcount, c:creg*ccount"
_KEYWORDS = fragment_operands(lambda form, operand: _fragment(form, operand).registers)


def _read(threads: Threads, form: Form, **operands: list[Array]) -> list[Array]:
    return [_fragment(form, name).read(threads, registers) for name, registers in operands.items()]


def _same_accumulators(form: Form) -> str | None:
    return None if form["dtype"] == form["ctype"] else f"with .{form['shape']}, .dtype must equal .ctype"


def dense(threads: Threads, form: Form, a: list[Array], b: list[Array], c: list[Array]) -> list[Array]:
    left, right, addend = _read(threads, form, a=a, b=b, c=c)
    d = multiply_add(threads, form, *dense_operands(left, right), addend, form["dtype"])
    return _fragment(form, "d").write(threads, d)


def sparse(
    threads: Threads, form: Form, a: list[Array], b: list[Array], c: list[Array], e: Array
) -> list[Array]:
    """Only the stored half of A is multiplied, so the rows of B that it skips have no effect."""
    if form.immediate("f") >= _selectors(form):
        reason = f"with .{form['shape']}, the sparsity selector must be below {_selectors(form)}"
        raise threads.fault("illegal instruction", reason)
    left, right, addend = _read(threads, form, a=a, b=b, c=c)
    _, n, k = shape_of(form)
    columns = fragments.sparse_columns(threads.by_warp(e).T, width_of(form["atype"]), k, form.immediate("f"))
    chosen = right[np.arange(n)[:, None], columns.swapaxes(0, 1)[:, :, None], np.arange(right.shape[-1])]
    d = multiply_add(threads, form, left.swapaxes(0, 1)[:, :, None], chosen, addend, form["dtype"])
    return _fragment(form, "d").write(threads, d)


def _selectors(form: Form) -> int:
    """A warp holds 16 nibbles of metadata for each row, and f selects among as many sets as fit in them."""
    width = width_of(form["atype"])
    return (1024 if width >= 16 else 512) // (width * shape_of(form)[2])


def _legal_sparse(form: Form) -> str | None:
    selectors = _selectors(form)
    if (form["shape"], form["atype"], form["dtype"]) == ("m16n8k32", "f16", "f32"):
        selectors = 4  # ptxas lets 2 and 3 pass here, but a card does not run them.
    if form.details and not 0 <= form.immediate("f") < selectors:
        return f"the sparsity selector must be from 0 to {selectors - 1}"
    return _same_accumulators(form)


def element_types(factors: str, accumulators: str) -> dict[str, str]:
    return {"atype": factors, "btype": factors, "dtype": accumulators, "ctype": accumulators}


_TYPES = ".dtype.atype.btype.ctype"
_SPARSE = "sp sp::ordered_metadata"
_AMPERE = Since(7.0, 80)

for _factors, _accumulators, _extras, _turing_shape, _ampere_shapes, _sparse_shapes in (
    ("f16", "f16 f32", "", "m16n8k8", "m16n8k16", "m16n8k16 m16n8k32"),
    ("bf16", "f32", "", "", "m16n8k8 m16n8k16", "m16n8k16 m16n8k32"),
    ("tf32", "f32", "", "", "m16n8k4 m16n8k8", "m16n8k8 m16n8k16"),
    ("f64", "f64", "{.rnd}", "", "m8n8k4", ""),
    ("u8 s8", "s32", "{.satfinite}", "m8n8k16", "m16n8k16 m16n8k32", "m16n8k32 m16n8k64"),
    ("u4 s4", "s32", "{.satfinite}", "m8n8k32", "m16n8k32 m16n8k64", "m16n8k64 m16n8k128"),
    ("b1", "s32", ".op.popc", "m8n8k128", "m16n8k128 m16n8k256", ""),
):
    _rest = f".sync.aligned.shape.alayout.blayout{_TYPES}{_extras} {OPERANDS}"
    _slots = {"alayout": "row", "blayout": "col", "rnd": ROUNDINGS, "op": "xor and"}
    _slots |= element_types(_factors, _accumulators) | _KEYWORDS
    collective(
        f"mma{_rest}",
        shape=f"{_turing_shape} {_ampere_shapes}",
        since=Since(6.5, 75),
        needs={**dict.fromkeys(_ampere_shapes.split(), _AMPERE), "b1": Since(7.0), "and": Since(7.1, 80)},
        check=_same_accumulators,
        **_slots,
    )(dense)
    if _sparse_shapes:
        collective(
            f"mma.sp{_rest}, e:b32, #f",
            sp=_SPARSE,
            shape=_sparse_shapes,
            since=Since(7.1, 80),
            needs={"sp::ordered_metadata": Since(8.5)},
            check=_legal_sparse,
            no_constants="e",
            loose_floats=True,
            **_slots,
        )(sparse)


@collective(
    f"mma.sync.aligned.shape.alayout.blayout{_TYPES} {OPERANDS}",
    shape="m8n8k4",
    alayout="row col",
    blayout="row col",
    since=Since(6.4, 70),
    check=lambda form: (
        "an .f32 C needs an .f32 D" if (form["dtype"], form["ctype"]) == ("f16", "f32") else None
    ),
    **element_types("f16", "f16 f32"),
    **_KEYWORDS,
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


_LATER = f".sync.aligned.shape.row.col{_TYPES}"
_FP8 = "e4m3 e5m2"
newer(f"mma{_LATER}", 89, shape="m16n8k16 m16n8k32", **element_types(_FP8, "f16 f32"))
newer(f"mma.sp{_LATER}", 89, sp=_SPARSE, shape="m16n8k64", **element_types(_FP8, "f32"))
newer(f"mma.sp{_LATER}", 120, sp="sp::ordered_metadata", shape="m16n8k64", **element_types(_FP8, "f16"))
newer(
    f"mma{_LATER}{{.rnd}}", 90, shape="m16n8k4 m16n8k8 m16n8k16", rnd=ROUNDINGS, **element_types("f64", "f64")
)
newer("mma.variety...", 120, variety="kind::f8f6f4 kind::mxf4 kind::mxf4nvf4 kind::mxf8f6f4")
