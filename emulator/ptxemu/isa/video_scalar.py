"""The scalar video instructions.

An sm_86 card has none of them: ptxas expands each into ordinary integer instructions, and that code departs
from the manual's pseudocode in the places noted below. Intermediate values are signed 64-bit numbers.
"""

from collections.abc import Callable

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, pure
from ptxemu.numeric.integers import limits
from ptxemu.numeric.lanes import Lanes, select
from ptxemu.syntax.types import Type

WORDS = "u32 s32"

ARITHMETIC: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "vadd": lambda a, b: a + b,
    "vsub": lambda a, b: a - b,
    "vabsdiff": lambda a, b: select(a.less(b, signed=True), b - a, a - b),
    "vmin": lambda a, b: a.minimum(b, signed=True),
    "vmax": lambda a, b: a.maximum(b, signed=True),
}

COMPARISONS: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a.less(b, signed=True),
    "le": lambda a, b: ~b.less(a, signed=True),
    "gt": lambda a, b: b.less(a, signed=True),
    "ge": lambda a, b: ~a.less(b, signed=True),
}

_SECONDARY = "add min max"
_COMMON = {"atype": WORDS, "sel": "b[0-3]|h[01]", "since": Since(2.0, 20)}
_ARITHMETIC = _COMMON | {"vop": " ".join(ARITHMETIC), "dtype": WORDS, "btype": WORDS}
_SHIFT = _COMMON | {"vop": "vshl vshr", "dtype": WORDS, "mode": "clamp wrap"}
_SET = _COMMON | {"btype": WORDS, "cmp": " ".join(COMPARISONS)}


def clamp(value: Lanes, width: int, signed: bool) -> Lanes:
    """Limits a signed value to the range of a narrower integer."""
    low, high = limits(width, signed)
    return value.maximum(low, signed=True).minimum(high, signed=True)


def _field(selector: str) -> tuple[int, int]:
    """The position and width of the bits that a selector names."""
    if not selector:
        return 0, 32
    width = 8 if selector[0] == "b" else 16
    return width * int(selector[1]), width


def _extract(value: Lanes, selector: str, type: Type) -> Lanes:
    position, width = _field(selector)
    return (value >> position).to(width).to(64, type.signed)


def _sources(form: Form, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    atype, btype = form.types[-2:]
    return _extract(a, form.selector("a"), atype), _extract(b, form.selector("b"), btype)


def _signed_word(value: Lanes) -> Lanes:
    return value.to(32).to(64, signed=True)


def _combine(form: Form, t: Lanes, c: Lanes | None) -> Lanes:
    """The secondary operation or the merge. With neither, ptxas accepts c and ignores it."""
    if c is None:
        return t.to(32)
    if form["op2"] == "add":
        return t.to(32) + c
    if form["op2"]:
        # Under .u32 the comparison is of unsigned 64-bit numbers, so a negative t is above every c.
        # vset has no .dtype, and its .atype stands in, although the manual calls its c unsigned.
        signed = form.type.signed
        choose = t.minimum if form["op2"] == "min" else t.maximum
        return choose(c.to(64, signed), signed).to(32)
    position, width = _field(form.selector("d"))
    mask = ((1 << width) - 1) << position
    # .h1 takes the upper half of t, where the manual moves the lower half up.
    placed = t.to(32) if form.selector("d") == "h1" else t.to(32) << position
    return (placed & mask) | (c & ~mask)


@pure("vop.dtype.atype.btype{.sat} d, a.sel, b.sel", **_ARITHMETIC)
@pure("vop.dtype.atype.btype{.sat}.op2 d, a.sel, b.sel, c", op2=_SECONDARY, **_ARITHMETIC)
@pure("vop.dtype.atype.btype{.sat} d.sel, a.sel, b.sel, c", **_ARITHMETIC)
def arithmetic(form: Form, a: Lanes, b: Lanes, c: Lanes | None = None) -> Lanes:
    t = ARITHMETIC[form.opcode](*_sources(form, a, b))
    if "sat" in form:
        _, width = _field(form.selector("d"))
        if width < 32:  # An unsigned minimum: a negative result goes to the top of the range.
            t = t.minimum(limits(width, form.type.signed)[1])
        elif form.type.signed:
            t = clamp(t, 32, signed=True)
        else:  # There is no upper limit.
            t = t.maximum(0, signed=True)
    if form.opcode in ("vadd", "vsub"):  # A secondary .min or .max sees only the low word.
        t = _signed_word(t)
    return _combine(form, t, c)


@pure("vop.dtype.atype.u32{.sat}.mode d, a.sel, b.sel", **_SHIFT)
@pure("vop.dtype.atype.u32{.sat}.mode.op2 d, a.sel, b.sel, c", op2=_SECONDARY, **_SHIFT)
@pure("vop.dtype.atype.u32{.sat}.mode d.sel, a.sel, b.sel, c", **_SHIFT)
def shift(form: Form, a: Lanes, b: Lanes, c: Lanes | None = None) -> Lanes:
    value, count = _sources(form, a, b)
    count = count.minimum(32) if form["mode"] == "clamp" else count & 31
    t = value << count if form.opcode == "vshl" else value.shift_right_signed(count)
    if "sat" in form:  # The result is cut to the manual's .s34, and the range ignores d's selector.
        t = _signed_word(clamp((t << 30).shift_right_signed(30), 32, form.type.signed))
    return _combine(form, t, c)


@pure("vset.atype.btype.cmp d, a.sel, b.sel", **_SET)
@pure("vset.atype.btype.cmp.op2 d, a.sel, b.sel, c", op2=_SECONDARY, **_SET)
@pure("vset.atype.btype.cmp d.sel, a.sel, b.sel, c", **_SET)
def vset(form: Form, a: Lanes, b: Lanes, c: Lanes | None = None) -> Lanes:
    return _combine(form, COMPARISONS[form["cmp"]](*_sources(form, a, b)).to(64), c)


def _negates_product(form: Form) -> bool:
    return form.negated("a") != form.negated("b")


def _one_adjustment(form: Form) -> str | None:
    if _negates_product(form) + form.negated("c") + ("po" in form) > 1:
        return "vmad takes only one of a negated product, a negated c and .po"
    return None


@pure(
    "vmad.dtype.atype.btype{.po}{.sat}{.scale} d, -a.sel, -b.sel, -c",
    dtype=WORDS,
    btype=WORDS,
    scale="shr7 shr15",
    check=_one_adjustment,
    **_COMMON,
)
def vmad(form: Form, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    signed = "s32" in (form["atype"], form["btype"]) or _negates_product(form) or form.negated("c")
    # Both factors and c are read as signed words, whatever their types.
    x, y, addend = map(_signed_word, (*_sources(form, a, b), c))
    t = (-(x * y) if _negates_product(form) else x * y) + (-addend if form.negated("c") else addend)
    if "po" in form:
        t = t + 1
    if form["scale"]:
        count = int(form["scale"].removeprefix("shr"))
        t = t.shift_right_signed(count) if signed else t >> count
    return (clamp(t, 32, signed) if "sat" in form else t).to(32)
