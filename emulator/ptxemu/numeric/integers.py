"""Integer operations that the lane vocabulary lacks, built from those that it has."""

from ptxemu.numeric.lanes import Lanes, select


def is_negative(a: Lanes) -> Lanes:
    return a.less(0, signed=True)


def negate_if(condition: Lanes, a: Lanes) -> Lanes:
    all_ones = condition.to(a.width, signed=True)
    return (a ^ all_ones) - all_ones


def absolute(a: Lanes) -> Lanes:
    return negate_if(is_negative(a), a)


def limits(bits: int, signed: bool) -> tuple[int, int]:
    """The least and the greatest integer of that many bits."""
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def clamp(a: Lanes, *, signed: bool, to_bits: int, to_signed: bool) -> Lanes:
    """Limits a value to the range of another integer type. Its width stays."""
    (least, greatest), (low, high) = limits(a.width, signed), limits(to_bits, to_signed)
    if least < low:
        a = a.maximum(low, signed)
    return a.minimum(high, signed) if greatest > high else a


def low_mask(bits: Lanes) -> Lanes:
    """That many ones, or all ones from the width up."""
    return (bits.constant(1) << bits) - 1


def extend(a: Lanes, bits: Lanes | int, signed: bool) -> Lanes:
    """Keeps that many low bits, at most the width, and fills the others with zeros or with the sign."""
    unused = a.width - bits
    return (a << unused).shift_right_signed(unused) if signed else (a << unused) >> unused


def reverse_bits(a: Lanes) -> Lanes:
    """Swaps neighbouring bits, then pairs, then nibbles, and so on."""
    for level in range(a.width.bit_length() - 1):
        size = 1 << level
        even_groups = ((1 << a.width) - 1) // ((1 << size) + 1)
        a = ((a & even_groups) << size) | ((a >> size) & even_groups)
    return a


def split(a: Lanes, width: int) -> list[Lanes]:
    """The packed elements of that width, lowest first."""
    return [(a >> at if at else a).to(width) for at in range(0, a.width, width)]


def join(*elements: Lanes) -> Lanes:
    """Packs elements, lowest first."""
    width = len(elements) * elements[0].width
    packed = elements[0].to(width)
    for index, element in enumerate(elements[1:], 1):
        packed |= element.to(width) << index * element.width
    return packed


def add_with_carry(a: Lanes, b: Lanes, carry: Lanes) -> tuple[Lanes, Lanes]:
    total = a + b + carry.to(a.width)
    return total, (total < a) | (carry & (total == a))


def multiply_wide(a: Lanes, b: Lanes, signed: bool = False) -> Lanes:
    return a.to(2 * a.width, signed) * b.to(2 * a.width, signed)


def multiply_high(a: Lanes, b: Lanes, signed: bool = False) -> Lanes:
    if a.width < 64:
        return (multiply_wide(a, b, signed) >> a.width).to(a.width)
    word = 0xFFFFFFFF
    a_low, a_high, b_low, b_high = a & word, a >> 32, b & word, b >> 32
    first = a_high * b_low + ((a_low * b_low) >> 32)
    second = a_low * b_high + (first & word)
    high = a_high * b_high + (first >> 32) + (second >> 32)
    return high - select(is_negative(a), b, 0) - select(is_negative(b), a, 0) if signed else high
