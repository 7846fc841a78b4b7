"""Reads operands as people write them: hex for raw bits, decimal for values, and PTX literals."""

import re
from fractions import Fraction

from ptxconform.errors import SuiteError
from ptxconform.model.table import TYPE_BYTES, Field
from ptxconform.oracle.tools.floats import F32, F64, FORMATS, Format

_LONGEST = 1100
"""Enough to write out any f64 in full."""
_INTEGER = re.compile(r"([+-]?)(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)u?")
_DECIMAL = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,4})?")
_FLOAT_LITERAL = re.compile(r"0f([0-9a-f]{8})|0d([0-9a-f]{16})")


def parse(text: str, field: Field) -> list[int]:
    """The bits of each value of the field. A packed field takes one number for all, or one each: 1.0,2.0."""
    parts = text.strip().lower().strip(",;").split(",")
    width = 8 * TYPE_BYTES[field.type]
    try:
        if len(text) > _LONGEST:
            raise ValueError(f"it is over {_LONGEST} characters long")
        if len(parts) == field.count:
            return [_value(part.strip(), field.type) for part in parts]
        if len(parts) == 1 and re.fullmatch("0[xb].*|0", parts[0]):
            whole = _integer(parts[0], width * field.count)
            return [whole >> width * place & (1 << width) - 1 for place in range(field.count)]
        raise ValueError(
            f"give its bits in hex, or {field.count} values with commas between, the lowest first"
        )
    except ValueError as error:
        type = field.type + (f"x{field.count}" if field.count > 1 else "")
        raise SuiteError(f"{text[:60]!r} cannot be operand {field.name}, of type {type}: {error}") from None


def _value(text: str, type: str) -> int:
    width = 8 * TYPE_BYTES[type]
    if type == "pred":
        if text not in ("0", "1", "0x0", "0x1", "false", "true"):
            raise ValueError("a predicate is 0, 1, false or true")
        return int(text in ("1", "0x1", "true"))
    if type in FORMATS and not text.startswith(("0x", "0b")):
        return _float(text, F32 if type == "tf32" else FORMATS[type])
    if type in ("b32", "b64") and not _INTEGER.fullmatch(text):
        return _float(text, F32 if type == "b32" else F64)
    return _integer(text, width)


def _integer(text: str, width: int) -> int:
    match = _INTEGER.fullmatch(text)
    if not match:
        raise ValueError("it is not an integer")
    sign, digits = match.groups()
    value = int(sign + digits, 8 if re.fullmatch("0[0-7]+", digits) else 0)
    if not -(1 << width - 1) <= value < 1 << width:
        raise ValueError(f"it does not fit {width} bits")
    return value % (1 << width)


def _float(text: str, format: Format) -> int:
    negative, text = text.startswith("-"), text[text.startswith(("+", "-")) :]
    if literal := _FLOAT_LITERAL.fullmatch(text):
        bits = _converted(int(literal[1] or literal[2], 16), F32 if literal[1] else F64, format)
    elif text in ("inf", "infinity", "nan"):
        bits = format.infinity | (format.quiet if text == "nan" else 0)
    elif _DECIMAL.fullmatch(text):
        bits = format.round(Fraction(text))
    else:
        raise ValueError("write bits as 0x3c00, or a value as 1.5, inf, nan or 0f3FC00000")
    return bits ^ format.sign if negative else bits


def _converted(bits: int, source: Format, format: Format) -> int:
    if source is format:
        return bits
    if source.is_finite(bits):
        magnitude = format.round(source.value(bits))
    else:
        magnitude = format.infinity | (format.quiet if source.is_nan(bits) else 0)
    return format.with_sign(magnitude, source.is_negative(bits))
