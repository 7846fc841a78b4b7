"""Source text as a stream of tokens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ptxemu.errors import Refused

MAX_SOURCE_BYTES = 64 << 20
MAX_NESTING = 100
END = ""

_TOKEN = re.compile(
    r"""[ \t\r\f\v]*(?://[^\n]*|@@DWARF[^\n]*|\#[ \t]*(?:line\b|\d)[^\n]*|\Z|(
        [A-Za-z_$%][\w$]*(?:\.\w+(?:::\w+)*)*       # a name or mnemonic, with its dotted words
      | 0[xXfFdD][0-9a-fA-F]+\w* | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*
      | \.\w+(?:::\w+)*
      | /\*(?s:.*?)(?:\*/|\Z)
      | "[^"\n]*"
      | <<|>>|<=|>=|==|!=|&&|\|\|
      | (?s:.)
    ))""",
    re.VERBOSE | re.ASCII,
)
_BINARY_MAGIC = {b"\x7fELF": "a cubin", b"\x50\xed\x55\xba": "a fatbin", b"\xb1\x43\x62\x46": "a fatbin"}


def source_text(ptx: str | bytes) -> str:
    """The text of a module, without a byte-order mark or the NUL that ends a C string."""
    if len(ptx) > MAX_SOURCE_BYTES:
        raise Refused(f"the module has {len(ptx):,} bytes, and the limit is {MAX_SOURCE_BYTES:,}")
    start = ptx[:4].encode("latin-1", "replace") if isinstance(ptx, str) else ptx[:4]
    if start in _BINARY_MAGIC:
        raise Refused(f"this is {_BINARY_MAGIC[start]}, not PTX: compile to text, as `nvcc -ptx` does")
    text = ptx if isinstance(ptx, str) else ptx.decode(errors="replace")
    return text.removeprefix("\ufeff").rstrip("\0")


class Tokens:
    """`current` is the next token to be taken, and END after the last."""

    def __init__(self, text: str) -> None:
        self._stream = _TOKEN.finditer(text)
        self._depth = 0
        self.line = 1
        self.current = END
        self.take()

    def take(self) -> str:
        taken = self.current
        for match in self._stream:
            token = match[1]
            if token == "\n":
                self.line += 1
            elif token and token.startswith("/*"):
                if len(token) < 4 or not token.endswith("*/"):
                    raise Refused("this comment never ends", self.line)
                self.line += token.count("\n")
            elif token:
                self.current = token
                return taken
        self.current = END
        return taken

    def accept(self, token: str) -> bool:
        found = self.current == token
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def at_name(self) -> bool:
        first = self.current[:1]
        return (first.isalpha() and first.isascii()) or first in ("_", "$") or (first == "%" != self.current)

    def at_directive(self) -> bool:
        return self.current[:1] == "." and self.current[1:2].isalpha()

    def name(self) -> str:
        if not self.at_name():
            raise self.unexpected("a name")
        return self.take()

    def string(self) -> str:
        if len(self.current) < 2 or self.current[0] != '"':
            raise self.unexpected("a string")
        return self.take()[1:-1]

    def unexpected(self, wanted: str) -> Refused:
        found = repr(self.current[:40]) if self.current else "the end of the module"
        return Refused(f"syntax error: expected {wanted}, found {found}", self.line)

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth == MAX_NESTING:
            raise Refused(f"nested more than {MAX_NESTING} deep", self.line)
        self._depth += 1
        yield
        self._depth -= 1
