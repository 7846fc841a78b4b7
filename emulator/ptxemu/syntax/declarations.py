"""Reads variables, parameters and their initialisers."""

from dataclasses import replace

from ptxemu.errors import Refused
from ptxemu.syntax import constants
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import AddressOf, Initialiser, Integer, Variable
from ptxemu.syntax.types import TYPES

SPACES = (".reg", ".const", ".global", ".local", ".param", ".shared", ".tex")
OPAQUE_TYPES = ("texref", "surfref", "samplerref")
MAX_REGISTERS = 1 << 22
_MAX_DIMENSIONS = 32
_DECLARABLE = (TYPES.keys() - {"bf16", "bf16x2", "tf32"}) | set(OPAQUE_TYPES)


def variables(tokens: Tokens, extern: bool = False) -> list[Variable]:
    """`.space .type a, b[4] = {...};`"""
    common = _space_and_type(tokens)
    common.extern = extern
    declared = []
    while True:
        variable = _declarator(tokens, common)
        if tokens.accept("="):
            if variable.type in OPAQUE_TYPES:
                _skip_properties(tokens)
            else:
                variable.initialiser = _initialiser(tokens)
        declared.append(variable)
        if not tokens.accept(","):
            tokens.expect(";")
            return declared


def parameters(tokens: Tokens) -> list[Variable]:
    """A list in parentheses, which may be left out."""
    declared: list[Variable] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if declared:
                tokens.expect(",")
            if tokens.current not in (".param", ".reg"):
                raise tokens.unexpected("'.param' or '.reg'")
            declared.append(_declarator(tokens, _space_and_type(tokens)))
    return declared


def skip_attribute(tokens: Tokens) -> None:
    """`.attribute(.managed)` and its like matter only to a host with memory of its own."""
    if tokens.accept(".attribute"):
        tokens.expect("(")
        skip_to_closing(tokens, "(", ")")


def skip_to_closing(tokens: Tokens, opening: str, closing: str) -> None:
    depth = 1
    while depth:
        if not tokens.current:
            raise tokens.unexpected(f"'{closing}'")
        token = tokens.take()
        depth += (token == opening) - (token == closing)


def _space_and_type(tokens: Tokens) -> Variable:
    variable = Variable("", tokens.current[1:], "", tokens.line)
    tokens.take()
    while tokens.at_directive():
        word = tokens.current[1:]
        if word == "attribute":
            skip_attribute(tokens)
        elif tokens.accept(".align"):
            variable.alignment = _alignment(tokens)
        elif word in ("v2", "v4"):
            variable.vector = int(tokens.take()[2])
        elif word in _DECLARABLE and not variable.type:
            variable.type = tokens.take()[1:]
        elif variable.space == "param" and tokens.accept(".ptr"):
            # These describe the memory pointed to, not the parameter.
            if tokens.current in SPACES:
                tokens.take()
            if tokens.accept(".align"):
                _alignment(tokens)
        else:
            break
    if not variable.type:
        raise tokens.unexpected("a type")
    return variable


def _alignment(tokens: Tokens) -> int:
    alignment = constants.count(tokens)
    if alignment.bit_count() != 1 or alignment > 1 << 31:
        raise Refused(f"an alignment must be a power of two up to 2^31, not {alignment}", tokens.line)
    return alignment


def _declarator(tokens: Tokens, common: Variable) -> Variable:
    variable = replace(common, line=tokens.line, name=tokens.name())
    if tokens.accept("<"):
        variable.count = constants.count(tokens)
        if variable.count > MAX_REGISTERS:
            raise Refused(
                f"{variable.count:,} registers are declared; the limit is {MAX_REGISTERS:,}", tokens.line
            )
        tokens.expect(">")
    while tokens.accept("["):
        length = None if tokens.current == "]" and not variable.dimensions else constants.integer(tokens)
        if (length or 0) < 0 or len(variable.dimensions) == _MAX_DIMENSIONS:
            raise Refused(
                f"{variable.name} has a negative length, or over {_MAX_DIMENSIONS} of them", tokens.line
            )
        variable.dimensions += (length,)
        tokens.expect("]")
    return variable


def _skip_properties(tokens: Tokens) -> None:
    """The image bound to a reference brings its own properties."""
    tokens.expect("{")
    skip_to_closing(tokens, "{", "}")


def _initialiser(tokens: Tokens) -> Initialiser:
    if tokens.accept("{"):
        items: list[Initialiser] = []
        with tokens.nested():
            while not tokens.accept("}"):
                if items:
                    tokens.expect(",")
                items.append(_initialiser(tokens))
        return items
    if tokens.at_name() and tokens.current != "WARP_SZ":
        return _address(tokens)
    value = constants.expression(tokens)
    if not isinstance(value, Integer) or not tokens.accept("("):
        return value
    mask, shift = value.value, (value.value.bit_length() - 1) // 8 * 8
    if mask <= 0 or mask != 0xFF << shift:
        raise Refused(f"a mask must select one byte, and {mask:#x} does not", tokens.line)
    masked = (
        _address(tokens)._replace(mask=mask)
        if tokens.at_name()
        else Integer(constants.integer(tokens) >> shift & 0xFF)
    )
    tokens.expect(")")
    return masked


def _address(tokens: Tokens) -> AddressOf:
    name = tokens.name()
    generic = name == "generic" and tokens.accept("(")
    if generic:
        name = tokens.name()
        tokens.expect(")")
    return AddressOf(name, constants.integer(tokens) if tokens.current in ("+", "-") else 0, generic)
