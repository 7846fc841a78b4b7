"""atom and red."""

from functools import partial
from typing import Any

from ptxemu.interface import Threads
from ptxemu.isa.contention import update_in_turn
from ptxemu.isa.form import Form
from ptxemu.isa.move import in_window
from ptxemu.isa.notation import Since, effect, newer
from ptxemu.numeric import floats
from ptxemu.numeric.arrays import Array
from ptxemu.numeric.formats import F16, F32, F64
from ptxemu.numeric.lanes import Lanes, select

_NEEDS = {
    **dict.fromkeys(("relaxed", "acquire", "release", "acq_rel"), Since(6.0, 70)),
    **dict.fromkeys(("cta", "gpu", "sys", "f64"), Since(5.0, 60)),
    **dict.fromkeys(
        ("and b64", "or b64", "xor b64", "min u64", "min s64", "max u64", "max s64"), Since(3.1, 32)
    ),
    "f16x2": Since(6.2, 60),
    "f16": Since(6.3, 70),
    "b16": Since(6.3, 70),
    "L2::cache_hint": Since(7.4, 80),
    "shared::cta": Since(7.8),
}
_REDUCTIONS = (
    (".op.type", "and or xor", "b32 b64"),
    (".op.type", "add", "u32 s32 u64 f32 f64"),
    (".op.noftz.type", "add", "f16 f16x2"),
    (".op.type", "inc dec", "u32"),
    (".op.type", "min max", "u32 s32 u64 s64"),
)


def combine(form: Form, a: Lanes, old: Lanes, b: Lanes, c: Lanes | None = None) -> Lanes:
    """What the word at address `a` becomes."""
    match form["op"]:
        case "and":
            return old & b
        case "or":
            return old | b
        case "xor":
            return old ^ b
        case "exch":
            return b
        case "cas":
            assert c is not None
            return select(old == b, c, old)
        case "inc":
            return select(old >= b, 0, old + 1)
        case "dec":
            return select((old == 0) | (old > b), b, old - 1)
        case "min":
            return old.minimum(b, form.type.signed)
        case "max":
            return old.maximum(b, form.type.signed)
    match form.type.name:
        case "f16":
            return floats.add(F16, old, b)
        case "f16x2":
            low, high = (floats.add(F16, (old >> at).to(16), (b >> at).to(16)).to(32) for at in (0, 16))
            return high << 16 | low
        case "f32" | "f64":
            if form.space == "generic":
                return select(in_window(a, "shared"), _add_in_shared(old, b), _add_in_global(old, b))
            return _add_in_shared(old, b) if form.space == "shared" else _add_in_global(old, b)
    return old + b


def _add_in_shared(old: Lanes, b: Lanes) -> Lanes:
    """ptxas loops over an ordinary `add`, with the word in memory second, and a compare-and-swap."""
    return floats.add(F32 if old.width == 32 else F64, b, old)


def _add_in_global(old: Lanes, b: Lanes) -> Lanes:
    """The memory system has its own adder. It flushes f32 subnormals, and does not quiet an f64 NaN."""
    if old.width == 32:
        return floats.add(F32, old, b, ftz=True)
    return select(F64.is_nan(b), b, select(F64.is_nan(old), old, floats.add(F64, old, b)))


def atomic(
    threads: Threads, form: Form, a: Array, b: Array, c: Array | None = None, policy: Array | None = None
) -> Array:
    associative = form.type.kind != "f" and form["op"] not in ("cas", "inc", "dec")
    operands = [b] if c is None else [b, c]
    return update_in_turn(
        threads, form.space, a, form.type.width, partial(combine, form), operands, associative
    )


def _declare(opcode: str, suffix: str, op: str, types: str, operands: str) -> None:
    options: dict[str, Any] = {
        "scope": "cta gpu sys",
        "op": op,
        "type": types,
        "needs": _NEEDS,
        "communicates": True,
    }
    options["sem"] = "relaxed release" + " acquire acq_rel" * (opcode == "atom")
    head = f"{opcode}{{.sem}}{{.scope}}"
    effect(f"{head}{{.space}}{suffix} {operands}", space="global shared shared::cta", **options)(atomic)
    if op != "cas":
        effect(f"{head}{{.global}}.L2::cache_hint{suffix} {operands}, policy:b64", **options)(atomic)


for _reduction in _REDUCTIONS:
    _declare("atom", *_reduction, "d, [a], b")
    _declare("red", *_reduction, "[a], b")
_declare("atom", ".op.type", "exch", "b32 b64", "d, [a], b")
_declare("atom", ".op.type", "cas", "b16 b32 b64", "d, [a], b, c")

for _opcode in ("atom", "red"):
    newer(f"{_opcode}.word ...", 90, word="cluster shared::cluster v2 v4 v8")
    newer(f"{_opcode}.add.noftz.type ...", 90, type="bf16 bf16x2")
newer("atom.op.b128 ...", 90, op="cas exch")
newer("red.async ...", 90)
