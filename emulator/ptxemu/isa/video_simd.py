"""The SIMD video instructions, on two half-words or four bytes. The card follows the manual's pseudocode."""

from collections.abc import Callable

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, pure
from ptxemu.isa.video_scalar import ARITHMETIC, COMPARISONS, WORD_TYPES, clamp
from ptxemu.numeric.lanes import Lanes, select


def _average(a: Lanes, b: Lanes) -> Lanes:
    """Halves go away from zero."""
    total = a + b
    return select(total.bit(31), total, total + 1).shift_right_signed(1)


_OPERATIONS: dict[str, Callable[[Lanes, Lanes], Lanes]] = {**ARITHMETIC, "vavrg": _average}
_SELECTORS = {2: {"mask": "h(0|1|10)", "sel": "h[0-3]{2}"}, 4: {"mask": "b(?=.)3?2?1?0?", "sel": "b[0-7]{4}"}}


def _parts(selector: str, default: range) -> list[int]:
    """The parts that a selector names, lowest first."""
    return [int(digit) for digit in reversed(selector[1:])] or list(default)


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


for _ways, _selectors in _SELECTORS.items():
    _operands = " d.mask, a.sel, b.sel, c"
    _common = {**WORD_TYPES, **_selectors, "no_constants": "c", "since": Since(3.0, 30)}
    for _name in _OPERATIONS:
        pure(f"{_name}{_ways}.dtype.atype.btype{{.then}}{_operands}", then="sat add", **_common)(simd)
    pure(f"vset{_ways}.atype.btype.cmp{{.add}}{_operands}", cmp=" ".join(COMPARISONS), **_common)(simd)
