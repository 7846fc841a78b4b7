"""Reads variables, parameters and their initialisers."""

from dataclasses import replace

from ptxemu.errors import Refused
from ptxemu.syntax import constants
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import AddressOf, Initialiser, Integer, Variable
from ptxemu.syntax.types import TYPES

SPACES = (".reg", ".const", ".global", ".local", ".param", ".shared", ".tex")
STARTS = (*SPACES, ".align")
OPAQUE_TYPES = ("texref", "surfref", "samplerref")
MAX_REGISTERS = 1 << 22
MAX_EXPANDED_NAMES = 1 << 18
_MAX_DIMENSIONS = 32
_POINTEES = (*SPACES, *(f".{name}" for name in OPAQUE_TYPES))
_DECLARABLE = (TYPES.keys() - {"bf16", "bf16x2", "tf32"}) | set(OPAQUE_TYPES)


def variables(tokens: Tokens, extern: bool = False) -> list[Variable]:
    """`.space .type a, b[4] = {...};`"""
    common = _space_and_type(tokens)
    common.extern = extern
    declared = []
    while True:
        variable = _declarator(tokens, common)
        if tokens.current != "<":
            declared.append(_with_initialiser(tokens, variable))
        elif variable.space == "reg":
            variable.count = _range_length(tokens, MAX_REGISTERS, "registers in one declaration")
            declared.append(variable)
        else:
            declared += [replace(variable, name=name) for name in numbered(tokens, variable.name)]
        if not tokens.accept(","):
            tokens.expect(";")
            return declared


def numbered(tokens: Tokens, name: str) -> list[str]:
    """The names that `name<n>` stands for, once the name is taken."""
    count = _range_length(tokens, MAX_EXPANDED_NAMES, "such names in a module", tokens.names_expanded)
    if not count:
        raise Refused(f"{name}<0> names nothing", tokens.line)
    tokens.names_expanded += count
    return [f"{name}{number}" for number in range(count)]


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
    alignment = _alignment(tokens) if tokens.accept(".align") else None
    if tokens.current not in SPACES:
        raise tokens.unexpected("a state space")
    variable = Variable("", tokens.take()[1:], "", tokens.line, alignment=alignment)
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
            if tokens.current in _POINTEES:
                tokens.take()
            if tokens.accept(".align"):
                _alignment(tokens)
        else:
            break
    if not variable.type:
        raise tokens.unexpected("a type")
    if variable.type == "pred" and (variable.space != "reg" or variable.vector > 1):
        raise Refused("a predicate must be a scalar register", variable.line)
    return variable


def _alignment(tokens: Tokens) -> int:
    alignment = constants.count(tokens)
    if alignment.bit_count() != 1 or alignment > 1 << 31:
        raise Refused(f"an alignment must be a power of two up to 2^31, not {alignment}", tokens.line)
    return alignment


def _range_length(tokens: Tokens, limit: int, what: str, used: int = 0) -> int:
    tokens.expect("<")
    count = constants.count(tokens)
    if used + count > limit:
        raise Refused(f"<{count}> goes past the limit of {limit:,} {what}", tokens.line)
    tokens.expect(">")
    return count


def _declarator(tokens: Tokens, common: Variable) -> Variable:
    line, name = tokens.line, tokens.name()
    variable = Variable(
        name, common.space, common.type, line, common.vector, alignment=common.alignment, extern=common.extern
    )
    while tokens.accept("["):
        length = None if tokens.current == "]" and not variable.dimensions else constants.integer(tokens)
        if (length or 0) < 0 or len(variable.dimensions) == _MAX_DIMENSIONS:
            raise Refused(
                f"{variable.name} has a negative length, or over {_MAX_DIMENSIONS} of them", tokens.line
            )
        variable.dimensions += (length,)
        tokens.expect("]")
    return variable


def _with_initialiser(tokens: Tokens, variable: Variable) -> Variable:
    if not tokens.accept("="):
        if None in variable.dimensions and not variable.extern and variable.space != "param":
            raise Refused(f"{variable.name}[] needs a length, an initialiser or .extern", variable.line)
    elif variable.type in OPAQUE_TYPES:  # the image bound to a reference brings its own properties
        tokens.expect("{")
        skip_to_closing(tokens, "{", "}")
    else:
        variable.initialiser = _initialiser(tokens)
    return variable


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
