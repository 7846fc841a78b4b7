"""A short cut through the statements that make up most of a body: instructions and `.reg` on one line.

Generated modules repeat most of one another's lines, and nearly all of their operands, so each is read once
and then known by its text. Whatever is unusual or wrong is left to the parser, which says what and where.
"""

import re
from functools import lru_cache

from ptxemu.errors import Refused
from ptxemu.syntax import declarations, instructions
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import Instruction, Operand, SourcePosition, Statement, Variable

_STATEMENT = re.compile(r'(\s*+(?://[^\n]*+\s*+)*+)((?:[@a-z]|\.reg\s)[^;/"#@()\n]{0,200}+);', re.ASCII)
"""The space before a statement, and the statement."""
_INSTRUCTION = re.compile(r"(@\S+\s+)?([a-z]\w*+(?:\.\w+(?:::\w+)*+)*+)(?:\s+|$)(.*)", re.ASCII | re.DOTALL)
_OUTER_COMMA = re.compile(r",(?![^][{}]*+[]}])")


def read_into(statements: list[Statement], tokens: Tokens, position: SourcePosition | None) -> None:
    """Takes all the plain statements that come next."""
    text, end, line = tokens.text, tokens.offset, tokens.line
    while (match := _STATEMENT.match(text, end)) and (known := _statement(match[2])):
        line += match[1].count("\n")
        end = match.end()
        if isinstance(known, Instruction):
            statements.append(Instruction(known.mnemonic, known.operands, known.guard, line, position))
        else:
            statements += [Variable(r.name, "reg", r.type, line, r.vector, count=r.count) for r in known]
    tokens.move_to(end)


@lru_cache(maxsize=1 << 15)
def _statement(text: str) -> Instruction | list[Variable] | None:
    try:
        return _registers(text) if text[0] == "." else _instruction(text)
    except Refused:
        return None


def _registers(text: str) -> list[Variable] | None:
    tokens = Tokens(f"{text};")
    registers = declarations.variables(tokens)
    return None if tokens.features or "[" in text or "=" in text else registers


def _instruction(text: str) -> Instruction | None:
    if not (match := _INSTRUCTION.fullmatch(text)):
        return None
    guard = None
    if match[1]:
        tokens = Tokens(match[1])
        guard = instructions.guard(tokens)
        tokens.expect("")
    operands = tuple(map(_operand, _OUTER_COMMA.split(match[3]))) if match[3] else ()
    return Instruction(match[2], operands, guard, line=0, position=None)


@lru_cache(maxsize=1 << 15)
def _operand(text: str) -> Operand:
    tokens = Tokens(text)
    operand = instructions.operand(tokens)
    tokens.expect("")
    return operand
