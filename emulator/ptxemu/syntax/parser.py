"""Reads a module: its header, functions and their bodies."""

import re

from ptxemu.errors import Refused
from ptxemu.syntax import constants, declarations
from ptxemu.syntax.instructions import instruction
from ptxemu.syntax.tokens import Tokens
from ptxemu.syntax.tree import Function, Label, Module, Name, Scope, SourcePosition, Statement, Targets

# The PTX version that brought each target. An sm_86 card compiles all of these, and no other.
_TARGETS = {10: 1.0, 11: 1.0, 12: 1.2, 13: 1.2, 20: 2.0, 21: 2.0, 30: 3.0, 32: 4.0, 35: 3.1, 37: 4.1, 50: 4.0}
_TARGETS |= {52: 4.1, 53: 4.2, 60: 5.0, 61: 5.0, 62: 5.0, 70: 6.0, 72: 6.1, 75: 6.3, 80: 7.0, 86: 7.1}
_TARGET_OPTIONS = ("debug", "texmode_unified", "texmode_independent")
_LINKAGES = (".extern", ".visible", ".weak", ".common")
_TUNING = {".maxnreg", ".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm"}
_TUNING |= {".abi_preserve", ".abi_preserve_control"}
_CLUSTER_DIRECTIVES = (".reqnctapercluster", ".explicitcluster", ".maxclusterrank", ".blocksareclusters")


def parse(text: str) -> Module:
    return _Parser(Tokens(text)).module()


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.files: dict[int, str] = {}
        self.position: SourcePosition | None = None

    def module(self) -> Module:
        tokens = self.tokens
        module = self.header()
        while tokens.current:
            if self.annotation():
                continue
            if tokens.accept(".alias"):
                alias = tokens.name()
                tokens.expect(",")
                module.aliases[alias] = tokens.name()
                tokens.expect(";")
                continue
            linkage = tokens.take() if tokens.current in _LINKAGES else ""
            if tokens.current in (".entry", ".func"):
                module.functions.append(self.function())
            elif tokens.current in declarations.SPACES:
                module.variables += declarations.variables(tokens, extern=linkage == ".extern")
            else:
                raise tokens.unexpected("a function, a variable or a directive")
        return module

    def header(self) -> Module:
        tokens = self.tokens
        tokens.expect(".version")
        if not re.fullmatch(r"\d{1,3}\.\d", tokens.current):
            raise tokens.unexpected("a version such as 7.8")
        version = float(tokens.take())
        line = tokens.line
        tokens.expect(".target")
        names = [name for name in self.names() if name not in _TARGET_OPTIONS]
        match = re.fullmatch(r"(?:sm|compute)_(\d\d)", names[0]) if len(names) == 1 else None
        if not match or int(match[1]) not in _TARGETS:
            raise Refused(
                f".target {', '.join(names)} is not supported: an sm_86 card runs sm_86 and older", line
            )
        target = int(match[1])
        if version < _TARGETS[target]:
            raise Refused(f".target sm_{target} needs .version {_TARGETS[target]} or later", line)
        line = tokens.line
        if tokens.accept(".address_size") and constants.count(tokens) != 64:
            raise Refused("only .address_size 64 is supported", line)
        return Module(version, target, files=self.files)

    def annotation(self) -> bool:
        """Reads a pragma or debugging directive, if one comes next."""
        tokens = self.tokens
        if tokens.accept(".loc"):
            self.position = SourcePosition(constants.count(tokens), constants.count(tokens))
            constants.count(tokens)
            while tokens.accept(","):  # function_name and inlined_at
                line = tokens.line
                while tokens.line == line and tokens.current not in (",", ""):
                    tokens.take()
        elif tokens.accept(".file"):
            index = constants.count(tokens)
            self.files[index] = tokens.string()
            if tokens.current.startswith('"'):  # LLVM gives the folder and the name apart
                self.files[index] += "/" + tokens.string()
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
        function = Function(tokens.name(), is_kernel, returns, declarations.parameters(tokens), line)
        while True:
            if tokens.current in _TUNING:
                directive, values = tokens.take(), [constants.count(tokens)]
                while tokens.accept(","):
                    values.append(constants.count(tokens))
                function.directives[directive] = tuple(values)
            elif tokens.current in _CLUSTER_DIRECTIVES:
                raise Refused(f"{tokens.current} needs sm_90", tokens.line)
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
                elif tokens.current in declarations.SPACES:
                    statements += declarations.variables(tokens)
                elif tokens.accept(".extern") and tokens.current in declarations.SPACES:
                    statements += declarations.variables(tokens, extern=True)
                elif not self.annotation():
                    raise tokens.unexpected("a statement or '}'")
        return Scope(statements)

    def instruction_or_label(self) -> Statement:
        tokens = self.tokens
        line, guard = tokens.line, None
        if tokens.accept("@"):
            prefix = "!" if tokens.accept("!") else ""
            guard = Name(tokens.name(), prefix=prefix)
        word = tokens.name()
        if guard or not tokens.accept(":"):
            return instruction(tokens, word, guard, line, self.position)
        if tokens.accept(".callprototype"):
            targets = Targets(word, ".callprototype", (), line, self.signature(is_kernel=False))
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
            if not tokens.accept("<"):
                names.append(name)
                continue
            count = constants.count(tokens)
            if not 0 < count <= 65536 - len(names):
                raise Refused("a list holds from 1 to 65,536 names", tokens.line)
            names += [f"{name}{number}" for number in range(count)]
            tokens.expect(">")
        return tuple(names)
