"""Reads a module: its header, functions and their bodies."""

import posixpath
import re

from ptxemu import card
from ptxemu.errors import Refused
from ptxemu.syntax import constants, declarations
from ptxemu.syntax.instructions import instruction
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import (
    Alias,
    Function,
    Instruction,
    Label,
    Module,
    Name,
    Scope,
    SourcePosition,
    Statement,
    Targets,
    Variable,
)

# The PTX version that brought each target. A card compiles its own target and those before it.
_TARGETS = {10: 1.0, 11: 1.0, 12: 1.2, 13: 1.2, 20: 2.0, 21: 2.0, 30: 3.0, 32: 4.0, 35: 3.1, 37: 4.1, 50: 4.0}
_TARGETS |= {52: 4.1, 53: 4.2, 60: 5.0, 61: 5.0, 62: 5.0, 70: 6.0, 72: 6.1, 75: 6.3, 80: 7.0, 86: 7.1}
_TARGETS |= {87: 7.4, 88: 7.3, 89: 7.8, 90: 7.8}
_SPECIFIC_TARGETS = {"sm_90a": 8.0, "compute_90a": 8.0}
"""These add instructions that only one architecture has."""
_TARGET_OPTIONS = ("debug", "texmode_unified", "texmode_independent")
_LINKAGES = (".extern", ".visible", ".weak", ".common")
_TUNING = {".maxnreg", ".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm"}
_TUNING |= {".abi_preserve", ".abi_preserve_control"}
_CLUSTER_DIRECTIVES = (".reqnctapercluster", ".explicitcluster", ".maxclusterrank", ".blocksareclusters")

_KNOWN_INSTRUCTIONS: dict[str, Instruction] = {}
"""By their text. Generated modules repeat most of one another's lines."""
_MOST_KNOWN = 1 << 16


def parse(text: str, sm: int) -> Module:
    """`sm` is the card's architecture."""
    return _Parser(Tokens(text), sm).read()


class _Parser:
    def __init__(self, tokens: Tokens, sm: int) -> None:
        self.tokens, self.sm = tokens, sm
        self.module = self.header()
        self.position: SourcePosition | None = None

    def read(self) -> Module:
        tokens, module = self.tokens, self.module
        while tokens.current:
            if self.annotation():
                continue
            if tokens.accept(".alias"):
                line, alias = tokens.line, tokens.name()
                tokens.expect(",")
                module.aliases.append(Alias(alias, tokens.name(), line))
                tokens.expect(";")
                continue
            linkage = tokens.take() if tokens.current in _LINKAGES else ""
            if tokens.current in (".entry", ".func"):
                module.functions.append(self.function())
            elif tokens.current in declarations.STARTS:
                module.variables += declarations.variables(tokens, extern=linkage == ".extern")
            else:
                raise tokens.unexpected("a function, a variable or a directive")
        return module

    def header(self) -> Module:
        tokens = self.tokens
        tokens.expect(".version")
        if not (number := re.fullmatch(r"(\d{1,3})\.(\d{1,2})", tokens.current)):
            raise tokens.unexpected("a version such as 7.8")
        version = float(f"{number[1]}.{min(int(number[2]), 9)}")  # 8.10 has all that 8.9 has
        tokens.take()
        target = self.target(version)
        while tokens.current == ".target":
            target = max(target, self.target(version))
        line = tokens.line
        if tokens.accept(".address_size") and constants.count(tokens) != 64:
            raise Refused("only .address_size 64 is supported", line)
        return Module(version, target)

    def target(self, version: float) -> int:
        line = self.tokens.line
        self.tokens.expect(".target")
        target, specific = 0, ""
        for name in self.names():
            match = re.fullmatch(r"(?:sm|compute)_(\d\d)(a?)", name)
            known = match and (name in _SPECIFIC_TARGETS if match[2] else int(match[1]) in _TARGETS)
            if match and known and int(match[1]) <= self.sm:
                target, specific = max(target, int(match[1])), name if match[2] else specific
            elif name not in _TARGET_OPTIONS:
                raise Refused(
                    f".target {name[:40]} is not supported: an sm_{self.sm} card runs sm_{self.sm} and older",
                    line,
                )
        if not target:
            raise Refused(".target must name an architecture, such as sm_86", line)
        if version < (needed := _SPECIFIC_TARGETS.get(specific, _TARGETS[target])):
            raise Refused(f".target {specific or f'sm_{target}'} needs .version {needed} or later", line)
        return target

    def annotation(self) -> bool:
        """Reads a pragma or debugging directive, if one comes next."""
        tokens = self.tokens
        if tokens.accept(".loc"):
            self.position = self.source_position()
            if tokens.accept(","):
                self.skip_inlining()
        elif tokens.accept(".file"):
            index, path = constants.count(tokens), tokens.string()
            if tokens.current.startswith('"'):  # LLVM gives the folder and the name apart
                path = posixpath.join(path, tokens.string())
            self.module.files[index] = path
            while tokens.accept(","):
                constants.count(tokens)
        elif tokens.accept(".section"):
            tokens.take()
            tokens.expect("{")
            declarations.skip_to_closing(tokens, "{", "}")
        elif tokens.accept(".pragma"):
            tokens.string()
            while tokens.accept(","):
                tokens.string()
            tokens.expect(";")
        else:
            return False
        return True

    def source_position(self) -> SourcePosition:
        position = SourcePosition(constants.count(self.tokens), constants.count(self.tokens))
        constants.count(self.tokens)  # the column
        return position

    def skip_inlining(self) -> None:
        """`function_name label+offset, inlined_at file line column`"""
        tokens = self.tokens
        tokens.expect("function_name")
        tokens.take()
        if tokens.accept("+"):
            constants.count(tokens)
        tokens.expect(",")
        tokens.expect("inlined_at")
        self.source_position()

    def function(self) -> Function:
        tokens = self.tokens
        self.position = None
        function = self.signature(is_kernel=tokens.take() == ".entry")
        if not tokens.accept(";") and tokens.accept("{"):
            function.body = self.scope()
        return function

    def signature(self, is_kernel: bool) -> Function:
        tokens = self.tokens
        line = tokens.line
        declarations.skip_attribute(tokens)
        returns = [] if is_kernel else declarations.parameters(tokens)
        function = Function(
            name=tokens.name(),
            is_kernel=is_kernel,
            returns=returns,
            parameters=declarations.parameters(tokens),
            line=line,
        )
        while True:
            if tokens.current in _TUNING:
                line, directive, values = tokens.line, tokens.take(), [constants.count(tokens)]
                while tokens.accept(","):
                    values.append(constants.count(tokens))
                if directive.endswith("ntid") and (len(values) > 3 or 0 in values):
                    raise Refused(f"{directive} takes from one to three positive sizes", line)
                function.directives[directive] = tuple(values)
            elif tokens.current in _CLUSTER_DIRECTIVES:
                raise Refused(f"{tokens.current} {card.needs(90)}", tokens.line)
            elif not (tokens.accept(".noreturn") or (tokens.current == ".pragma" and self.annotation())):
                return function

    def scope(self) -> Scope:
        tokens = self.tokens
        statements: list[Statement] = []
        with tokens.nested():
            while not tokens.accept("}"):
                if tokens.at_name() or tokens.current == "@":
                    statements.append(self.instruction_or_label())
                elif tokens.accept("{"):
                    statements.append(self.scope())
                elif tokens.current in declarations.STARTS:
                    statements += declarations.variables(tokens)
                elif tokens.accept(".extern"):
                    statements += self.external()
                elif not self.annotation():
                    raise tokens.unexpected("a statement or '}'")
        return Scope(statements)

    def external(self) -> list[Variable]:
        """What follows `.extern` in a body. A function declared there is the module's."""
        tokens = self.tokens
        if not tokens.accept(".func"):
            return declarations.variables(tokens, extern=True)
        self.module.functions.append(self.signature(is_kernel=False))
        tokens.expect(";")
        return []

    def instruction_or_label(self) -> Statement:
        tokens = self.tokens
        line, guard, text = tokens.line, None, tokens.plain_statement()
        if known := _KNOWN_INSTRUCTIONS.get(text):
            tokens.skip(text)
            return Instruction(known.mnemonic, known.operands, known.guard, line, self.position)
        if tokens.accept("@"):
            prefix = "!" if tokens.accept("!") else ""
            guard = Name(tokens.name(), prefix=prefix)
        word = tokens.name()
        if guard or not tokens.accept(":"):
            parsed = instruction(tokens, word, guard, line, self.position)
            if len(_KNOWN_INSTRUCTIONS) >= _MOST_KNOWN:
                _KNOWN_INSTRUCTIONS.clear()
            if text:
                _KNOWN_INSTRUCTIONS[text] = parsed
            return parsed
        if tokens.accept(".callprototype"):
            targets = Targets(
                name=word,
                directive=".callprototype",
                names=(),
                line=line,
                prototype=self.signature(is_kernel=False),
            )
        elif tokens.current in (".branchtargets", ".calltargets"):
            targets = Targets(word, tokens.take(), self.names(), line)
        else:
            return Label(word, line)
        tokens.expect(";")
        return targets

    def names(self) -> tuple[str, ...]:
        """`a, b, c<2>`, where the last stands for c0 and c1."""
        tokens = self.tokens
        names: list[str] = []
        while not names or tokens.accept(","):
            name = tokens.name()
            names += declarations.numbered(tokens, name) if tokens.current == "<" else [name]
        return tuple(names)
