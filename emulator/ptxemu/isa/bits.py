"""The integer instructions that count, find and move bits, and `prmt`, which moves bytes."""

from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, pure
from ptxemu.numeric import integers
from ptxemu.numeric.integers import is_negative, low_mask
from ptxemu.numeric.lanes import Lanes, select

_BITS = "b32 b64"
_INTEGERS = "u32 u64 s32 s64"
_NOT_FOUND = 0xFFFFFFFF
_FERMI = Since(2.0, 20)
_FIELD = {"position": range(256), "length": range(256)}


@pure("popc.type d:u32, a", type=_BITS, since=_FERMI)
def popc(form: Form, a: Lanes) -> Lanes:
    return a.popcount().to(32)


@pure("clz.type d:u32, a", type=_BITS, since=_FERMI)
def clz(form: Form, a: Lanes) -> Lanes:
    return a.leading_zeros().to(32)


@pure("bfind{.shiftamt}.type d:u32, a", type=_INTEGERS, since=_FERMI)
def bfind(form: Form, a: Lanes) -> Lanes:
    if form.type.signed:
        a = select(is_negative(a), ~a, a)
    zeros = a.leading_zeros().to(32)
    return select(a == 0, _NOT_FOUND, zeros if "shiftamt" in form else a.width - 1 - zeros)


@pure("fns.b32 d, mask, base, offset", since=Since(6.0, 30))
def fns(form: Form, mask: Lanes, base: Lanes, offset: Lanes) -> Lanes:
    # A search downwards is a search upwards in the mirror image.
    downwards = is_negative(offset)
    mirror = select(downwards, 31, 0, 32)
    candidates = select(downwards, integers.reverse_bits(mask), mask) & ~low_mask(base ^ mirror)
    candidates = select(offset == 0, candidates & low_mask(base + 1), candidates)
    wanted = integers.absolute(offset).maximum(1)

    # Bisect for the highest position that has too few candidates below it.
    position = mask.constant(0)
    for step in (16, 8, 4, 2, 1):
        too_few = (candidates & low_mask(position + step)).popcount() < wanted
        position = select(too_few, position + step, position)
    found = select(candidates.popcount() < wanted, _NOT_FOUND, position ^ mirror)
    return select(offset == 1 << 31, 0, found)  # The card's answer to an offset that it cannot negate.


@pure("brev.type d, a", type=_BITS, since=_FERMI)
def brev(form: Form, a: Lanes) -> Lanes:
    return integers.reverse_bits(a)


def _field_operand(form: Form, operand: Lanes) -> Lanes:
    """A position or length. The manual reads its low byte, but the card's 64-bit forms read all of it."""
    return operand & 0xFF if form.type.width == 32 else operand.to(64)


@pure("bfe.type d, a, position:u32, length:u32", type=_INTEGERS, since=_FERMI, ranges=_FIELD)
def bfe(form: Form, a: Lanes, position: Lanes, length: Lanes) -> Lanes:
    position, length = _field_operand(form, position), _field_operand(form, length)
    field = a.shift_right_signed(position) if form.type.signed else a >> position
    return integers.extend(field, length.minimum(a.width), form.type.signed)


@pure("bfi.type d, a, b, position:u32, length:u32", type=_BITS, since=_FERMI, ranges=_FIELD)
def bfi(form: Form, a: Lanes, b: Lanes, position: Lanes, length: Lanes) -> Lanes:
    position, length = _field_operand(form, position), _field_operand(form, length)
    field = low_mask(length) << position
    return ((a << position) & field) | (b & ~field)


def bit_count(form: Form, count: Lanes) -> Lanes:
    """Applies `.clamp` or `.wrap`."""
    return count.minimum(32) if "clamp" in form else count & 31


@pure("szext.mode.type d, a, b:u32", mode="clamp wrap", type="u32 s32", since=Since(7.6, 70))
def szext(form: Form, a: Lanes, b: Lanes) -> Lanes:
    return integers.extend(a, bit_count(form, b), form.type.signed)


@pure("bmsk.mode.b32 d:u32, position:u32, length:u32", mode="clamp wrap", since=Since(7.6, 70))
def bmsk(form: Form, position: Lanes, length: Lanes) -> Lanes:
    return low_mask(bit_count(form, length)) << bit_count(form, position)


_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}
"""Each mode's four selectors, as the generic form would write them."""


@pure("prmt.b32{.mode} d, a, b, c", mode=" ".join(_PERMUTATIONS), since=_FERMI)
def prmt(form: Form, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    if form["mode"]:
        c = (c & 3).lookup(_PERMUTATIONS[form["mode"]], 32)

    def chosen_byte(selector: Lanes) -> Lanes:
        byte = (select(selector.bit(2), b, a) >> ((selector & 3) << 3)).to(8)
        return select(selector.bit(3), byte.shift_right_signed(7), byte)

    return integers.join(*(chosen_byte(c >> at) for at in (0, 4, 8, 12)))
