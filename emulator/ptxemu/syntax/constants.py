"""Literals and constant expressions, evaluated as they are read."""

import math
import operator
import re
import struct
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ptxemu.errors import Refused
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import Float, Integer

Constant = Integer | Float

_INTEGER = re.compile(
    r"(?:0[xX](?P<_16>[0-9a-fA-F]+)|0[bB](?P<_2>[01]+)|(?P<_8>0[0-7]*)|(?P<_10>[1-9]\d{0,999}))U?"
)
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_SINGLE_PREFIXES = ("0f", "0F")
_DECIMAL = re.compile(r"(?=.*[.eE])(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: dict[str, Callable[[int, int], int]] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def expression(tokens: Tokens, prefix: str = "") -> Constant:
    """`prefix` is a unary operator that the caller has taken already."""
    if not prefix and tokens.current[:2] in _SINGLE_PREFIXES:
        return _literal(tokens)
    value = _binary(tokens, 0, prefix)
    if not tokens.accept("?"):
        return value
    with tokens.nested():
        if_true = expression(tokens)
        tokens.expect(":")
        if_false = expression(tokens)
    # The manual makes the result unsigned if either choice is. ptxas keeps the type of the one chosen.
    choices = _whole(if_false, tokens), _whole(if_true, tokens)
    return choices[_whole(value, tokens).value != 0]


def integer(tokens: Tokens) -> int:
    return _whole(expression(tokens), tokens).value


def offset(tokens: Tokens) -> int:
    """What may follow a name. To go back is to add a negative number, as in `a+-4`."""
    return integer(tokens) if tokens.accept("+") else 0


def count(tokens: Tokens) -> int:
    """A lone integer literal, as in `<8>`, where `>` is no operator."""
    return _whole(_literal(tokens), tokens).value


def number_of(value: Float) -> float:
    return float(
        struct.unpack("<d" if value.width == 64 else "<f", value.bits.to_bytes(value.width // 8, "little"))[0]
    )


def _binary(tokens: Tokens, lowest: int, prefix: str = "") -> Constant:
    left = _prefixed(prefix, _unary(tokens), tokens) if prefix else _unary(tokens)
    while _PRECEDENCE.get(tokens.current, -1) >= lowest:
        symbol = tokens.take()
        with tokens.nested():
            right = _binary(tokens, _PRECEDENCE[symbol] + 1)
        try:
            if isinstance(left, Float) and isinstance(right, Float):
                left = _on_floats(symbol, number_of(left), number_of(right), tokens)
            else:
                left = _on_integers(symbol, _whole(left, tokens), _whole(right, tokens))
        except ZeroDivisionError:
            raise Refused("a constant expression divides by zero", tokens.line) from None
    return left


def _unary(tokens: Tokens) -> Constant:
    if tokens.current[:2] in _SINGLE_PREFIXES:
        raise Refused("a 0f constant can be part of an expression only in parentheses", tokens.line)
    if tokens.current not in ("(", "+", "-", "!", "~"):
        return _literal(tokens)
    symbol = tokens.take()
    with tokens.nested():
        if symbol != "(":
            return _prefixed(symbol, _unary(tokens), tokens)
        cast = tokens.take() if tokens.current in (".s64", ".u64") else ""
        if not cast:
            value = expression(tokens)
        tokens.expect(")")
        return _wrapped(_whole(_unary(tokens), tokens).value, cast == ".u64") if cast else value


def _prefixed(symbol: str, value: Constant, tokens: Tokens) -> Constant:
    if symbol == "+":
        return value
    if symbol == "-" and isinstance(value, Float):
        return Float(value.bits ^ 1 << 63, 64) if value.width == 64 else _double(-number_of(value))
    whole = _whole(value, tokens)
    if symbol == "-":
        return _wrapped(-whole.value, whole.unsigned)
    return Integer(int(not whole.value)) if symbol == "!" else _wrapped(~whole.value, unsigned=True)


def _literal(tokens: Tokens) -> Constant:
    value = _value_of(tokens.current)
    if value is None and len(tokens.current) < 2000 and _DECIMAL.fullmatch(tokens.current):
        raise Refused(f"the constant {tokens.current[:40]} is outside the normal range of .f64", tokens.line)
    if value is None:
        raise tokens.unexpected("a constant")
    if isinstance(value, Integer) and value.value >> 64:
        raise Refused(f"the constant {tokens.current[:40]} does not fit in 64 bits", tokens.line)
    tokens.take()
    return value


@lru_cache(maxsize=4096)
def _value_of(text: str) -> Constant | None:
    if match := _INTEGER.fullmatch(text):
        base = str(match.lastgroup)
        number = int(match[base], int(base[1:]))
        return Integer(number, text[-1] == "U" or number >> 63 == 1)
    if _FLOAT_BITS.fullmatch(text):
        return Float(int(text[2:], 16), 4 * (len(text) - 2))
    if len(text) < 2000 and _DECIMAL.fullmatch(text):
        is_zero = not text.lower().partition("e")[0].strip("0.")
        return _double(float(text)) if is_zero or sys.float_info.min <= float(text) < math.inf else None
    return Integer(32) if text == "WARP_SZ" else None


def _on_integers(symbol: str, left: Integer, right: Integer) -> Integer:
    if symbol in ("<<", ">>"):
        shift = right.value % 64
        return _wrapped(left.value << shift if symbol == "<<" else left.value >> shift, left.unsigned)
    unsigned = left.unsigned or right.unsigned or symbol == "%"
    a, b = _wrapped(left.value, unsigned).value, _wrapped(right.value, unsigned).value
    if symbol in _COMPARISONS:
        return Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol in ("&&", "||"):
        return Integer(int(bool(a and b) if symbol == "&&" else bool(a or b)))
    if symbol == "/":
        return _wrapped(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), unsigned)
    return _wrapped(a % b if symbol == "%" else (_ARITHMETIC | _BITWISE)[symbol](a, b), unsigned)


def _on_floats(symbol: str, a: float, b: float, tokens: Tokens) -> Constant:
    if symbol in _COMPARISONS:
        return Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol != "/" and symbol not in _ARITHMETIC:
        raise Refused(f"'{symbol}' takes integers", tokens.line)
    return _double(a / b if symbol == "/" else _ARITHMETIC[symbol](a, b))


def _double(number: float) -> Float:
    return Float(int.from_bytes(struct.pack("<d", math.nan if math.isnan(number) else number), "little"), 64)


def _wrapped(value: int, unsigned: bool) -> Integer:
    bias = 0 if unsigned else 1 << 63
    return Integer((value + bias) % (1 << 64) - bias, unsigned)


def _whole(value: Constant, tokens: Tokens) -> Integer:
    if isinstance(value, Float):
        raise Refused("expected an integer constant, found a floating-point one", tokens.line)
    return value
