"""Reads one instruction, and writes one back out for messages."""

from collections.abc import Callable

from ptxemu.errors import Refused
from ptxemu.syntax import constants
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import Element, Float, Group, Instruction, Integer, Name, Operand, Outline

_CLOSING = {"{": "}", "[": "]", "(": ")"}
_SINK = Name("_")


def guard(tokens: Tokens) -> Name | None:
    if not tokens.accept("@"):
        return None
    prefix = "!" if tokens.accept("!") else ""
    return Name(tokens.name(), prefix=prefix)


def outline(tokens: Tokens, guard: Name | None) -> Outline:
    """What follows the guard."""
    if not tokens.at_name():
        raise tokens.unexpected("a name")
    mnemonic = tokens.take()
    while tokens.at_directive():
        mnemonic += tokens.take()
    operands = _list(tokens, ";", _call_operand if mnemonic.startswith("call") else _operand)
    return Outline(mnemonic, operands, guard)


def _operand(tokens: Tokens) -> Operand:
    first = _single(tokens)
    if tokens.current != "|":
        return first
    pair = Group(tokens.take(), (first, _single(tokens)))
    if pair.items == (_SINK, _SINK):
        raise Refused("only one of two destinations can be '_'", tokens.line)
    return pair


def _list(tokens: Tokens, closing: str, read: Callable[[Tokens], Operand]) -> tuple[Operand, ...]:
    operands: list[Operand] = []
    while tokens.current != closing:
        if operands and not tokens.accept(","):
            raise tokens.unexpected(f"',' or '{closing}'")
        operands.append(read(tokens))
    tokens.take()
    return tuple(operands)


def _group(tokens: Tokens, read: Callable[[Tokens], Operand]) -> Group:
    mark = tokens.take()
    with tokens.nested():
        return Group(mark, _list(tokens, _CLOSING[mark], read))


def _call_operand(tokens: Tokens) -> Operand:
    return _group(tokens, _single) if tokens.current == "(" else _single(tokens)


def _single(tokens: Tokens) -> Operand:
    if tokens.current in ("{", "["):
        return _bracketed(tokens)
    prefix = tokens.take() if tokens.current in ("!", "-") else ""
    if not tokens.at_name() or tokens.current == "WARP_SZ":
        return constants.expression(tokens, prefix)
    name, _, selector = tokens.take().partition(".")
    if prefix or selector:
        return Name(name, selector, prefix)
    if tokens.accept("["):
        with tokens.nested():
            element = Element(name, _place(_single(tokens), tokens))
        tokens.expect("]")
        return element
    return Name(name, offset=constants.offset(tokens))


def _bracketed(tokens: Tokens) -> Group:
    group = _group(tokens, _single)
    if group.mark == "[" and group.items:
        _place(group.items[0], tokens)
        tokens.accept(".unified")  # says where the address came from, and changes nothing on one device
    elif any(isinstance(item, Element) or (isinstance(item, Name) and item.offset) for item in group.items):
        raise Refused("syntax error: a vector's elements take no offsets or subscripts", tokens.line)
    return group


def _place(place: Operand, tokens: Tokens) -> Operand:
    if isinstance(place, Element) or (isinstance(place, Name) and (place.prefix or place.selector)):
        raise Refused("syntax error: expected a name, a constant or their sum in the brackets", tokens.line)
    return place


def spell(statement: Instruction) -> str:
    guard = f"@{_spell(statement.guard)} " if statement.guard else ""
    return f"{guard}{statement.mnemonic} {', '.join(map(_spell, statement.operands))}".rstrip() + ";"


def _spell(operand: Operand) -> str:
    match operand:
        case Name(name, selector, prefix, offset):
            return f"{prefix}{name}{'.' if selector else ''}{selector}{f'+{offset}' if offset else ''}"
        case Integer(value):
            return str(value)
        case Float(bits, width):
            return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
        case Element(array, index):
            return f"{array}[{_spell(index)}]"
        case Group("|", items):
            return "|".join(map(_spell, items))
        case Group(mark, items):
            return mark + ", ".join(map(_spell, items)) + _CLOSING[mark]
