"""The values that literals take, written as compilers write them."""

import struct
from typing import NamedTuple


class Literal(NamedTuple):
    text: str
    value: int
    """An integer, which may be negative, or the bits of a float."""

    def bytes(self, size: int) -> bytes:
        return (self.value % (1 << 8 * size)).to_bytes(size, "little")


_NEGATIVE = {8: -77, 16: -12345, 32: -19088743, 64: -81985529216486895}
_TOP_BIT_SET = 0xC5A3_96E1_7B2D_48F3


def decimal(value: int) -> Literal:
    return Literal(str(value), value)


def hexadecimal(value: int, suffix: str = "") -> Literal:
    return Literal(f"0x{value:X}{suffix}", value)


def float_bits(bits: int, type: str) -> Literal:
    return Literal(f"0f{bits:08X}" if type == "f32" else f"0d{bits:016X}", bits)


def real(number: float, type: str) -> Literal:
    return float_bits(int.from_bytes(struct.pack(">f" if type == "f32" else ">d", number)), type)


def of_bits(bits: int, type: str) -> Literal:
    if type in ("f32", "f64"):
        return float_bits(bits, type)
    sign = 1 << int(type[1:]) - 1
    return decimal((bits ^ sign) - sign)


def usual(type: str) -> list[Literal]:
    """For an operand that takes any value. PTX has no way to write a 16-bit float or 128 bits.

    A negative number must be cut to the width of an unsigned type, and a top bit must make a signed type
    negative. Every float has a fraction that fills its type.
    """
    if type == "pred":
        return [Literal("-1", 1), decimal(0)]
    if type in ("f32", "f64"):
        return [real(-2.718281828459045, type)]
    if type[0] not in "bsu" or not type[1:].isdigit() or type == "b128":
        return []
    width = int(type[1:])
    return [decimal(_NEGATIVE[width]), hexadecimal(_TOP_BIT_SET >> 64 - width, "U" * (type[0] == "u"))]


def float_in_bits(type: str) -> list[Literal]:
    """LLVM moves, selects and stores floats under the bit types."""
    return usual(f"f{type[1:]}") if type in ("b32", "b64") else []
