"""Reads one instruction, and writes one back out for messages."""

from ptxemu.syntax import constants
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import Element, Float, Group, Instruction, Integer, Name, Operand, SourcePosition

_CLOSING = {"{": "}", "[": "]", "(": ")"}


def instruction(
    tokens: Tokens, mnemonic: str, guard: Name | None, line: int, position: SourcePosition | None
) -> Instruction:
    """Reads what follows the first token of the mnemonic."""
    while tokens.at_directive():
        mnemonic += tokens.take()
    operands = _operands(tokens, ";", in_call=mnemonic.startswith("call"))
    return Instruction(mnemonic, operands, guard, line, position)


def _operands(tokens: Tokens, closing: str, in_call: bool = False) -> tuple[Operand, ...]:
    operands: list[Operand] = []
    while tokens.current != closing:
        if operands and not tokens.accept(","):
            raise tokens.unexpected(f"',' or '{closing}'")
        operand = _operand(tokens, in_call)
        if tokens.current == "|":
            operand = Group(tokens.take(), (operand, _operand(tokens)))
        operands.append(operand)
    tokens.take()
    return tuple(operands)


def _operand(tokens: Tokens, in_call: bool = False) -> Operand:
    mark = tokens.current
    if mark in ("{", "[") or (mark == "(" and in_call):
        tokens.take()
        with tokens.nested():
            group = Group(mark, _operands(tokens, _CLOSING[mark]))
        if mark == "[":
            tokens.accept(".unified")  # says where the address came from, and changes nothing on one device
        return group
    prefix = tokens.take() if mark in ("!", "-") else ""
    if not tokens.at_name() or tokens.current == "WARP_SZ":
        return constants.expression(tokens, prefix)
    name, _, selector = tokens.take().partition(".")
    if tokens.current == "[":
        tokens.take()
        with tokens.nested():
            element = Element(name, _operand(tokens))
        tokens.expect("]")
        return element
    offset = constants.integer(tokens) if tokens.current in ("+", "-") else 0
    return Name(name, selector, prefix, offset)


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
