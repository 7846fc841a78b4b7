"""The SIMD video instructions, on two half-words or four bytes. The card follows the manual's pseudocode."""

from collections.abc import Callable

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, pure
from ptxemu.isa.video_scalar import ARITHMETIC, COMPARISONS, WORDS, clamp
from ptxemu.numeric.lanes import Lanes, select


def _average(a: Lanes, b: Lanes) -> Lanes:
    """Halves go away from zero."""
    total = a + b
    return select(total.bit(31), total, total + 1).shift_right_signed(1)


_OPERATIONS: dict[str, Callable[[Lanes, Lanes], Lanes]] = {**ARITHMETIC, "vavrg": _average}
_COMMON = {"atype": WORDS, "btype": WORDS, "no_constants": "a b c", "since": Since(3.0, 30)}
_HALVES = _COMMON | {"mask": "h(0|1|10)", "sel": "h[0-3]{2}"}
_BYTES = _COMMON | {"mask": "b(?=.)3?2?1?0?", "sel": "b[0-7]{4}"}
_VOP2 = _HALVES | {"vop2": "vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2", "dtype": WORDS}
_VOP4 = _BYTES | {"vop4": "vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4", "dtype": WORDS}


def _parts(selector: str, default: range) -> list[int]:
    """The parts that a selector names, lowest first."""
    return [int(digit) for digit in reversed(selector[1:])] or list(default)


@pure("vop2.dtype.atype.btype{.sat} d.mask, a.sel, b.sel, c", **_VOP2)
@pure("vop2.dtype.atype.btype.add d.mask, a.sel, b.sel, c", **_VOP2)
@pure("vop4.dtype.atype.btype{.sat} d.mask, a.sel, b.sel, c", **_VOP4)
@pure("vop4.dtype.atype.btype.add d.mask, a.sel, b.sel, c", **_VOP4)
@pure("vset2.atype.btype.cmp{.add} d.mask, a.sel, b.sel, c", cmp=" ".join(COMPARISONS), **_HALVES)
@pure("vset4.atype.btype.cmp{.add} d.mask, a.sel, b.sel, c", cmp=" ".join(COMPARISONS), **_BYTES)
def simd(form: Form, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    name, ways = form.opcode[:-1], int(form.opcode[-1])
    width = 32 // ways

    def source(part: int, type_slot: str) -> Lanes:
        word = a if part < ways else b
        return (word >> width * (part % ways)).to(width).to(32, form[type_slot] == "s32")

    from_a = _parts(form.selector("a"), range(ways))
    from_b = _parts(form.selector("b"), range(ways, 2 * ways))
    d = c
    for i in _parts(form.selector("d"), range(ways)):
        x, y = source(from_a[i], "atype"), source(from_b[i], "btype")
        t = COMPARISONS[form["cmp"]](x, y).to(32) if name == "vset" else _OPERATIONS[name](x, y)
        if "sat" in form:
            t = clamp(t, width, form.type.signed)
        field = ((1 << width) - 1) << width * i
        d = d + t if "add" in form else (d & ~field) | ((t << width * i) & field)
    return d
