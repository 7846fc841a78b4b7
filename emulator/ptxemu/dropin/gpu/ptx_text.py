"""A module's header and outermost statements, found quickly and with their lines kept, without parsing them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ptxemu.forking import cached_property

_SKIPPED = r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"'
_START = re.compile(rf"{_SKIPPED}|(\.\w+)", re.DOTALL)
_MARK = re.compile(rf"{_SKIPPED}|([{{}};=])", re.DOTALL)
_BRACE = re.compile(rf"{_SKIPPED}|([{{}}])", re.DOTALL)
_UNENDED = re.compile(r"\.(?:version|address_size)\s+[\d.]+|\.target\s+\w+(?:\s*,\s*\w+)*|\.file\s[^\n]*")
_HEADER = re.compile(r"\.version\s+(\d{1,3})\.(\d)\s+\.target\s[^\n]*?_(\d{1,3})")
NAME = re.compile(r"(?<![\w$.%])[A-Za-z_$%][\w$]*")
_DECLARED = re.compile(
    r"(?:\.attribute\s*\([^)]*\)|[^;{(])*?\.(?P<kind>entry|func|alias|global|const|shared)\b"
    rf"(?:\s|\.\w+|\d+|\([^)]*\))*+(?P<name>{NAME.pattern})"
)


@dataclass(eq=False)
class Statement:
    text: str
    """With the comments and blank lines before it."""
    start: int
    """Where its first word is in the text."""
    directive: str
    """Its first word."""
    kind: str = ""
    """entry, func, alias or a state space, if it declares a name."""
    name: str = ""

    @cached_property
    def mentions(self) -> set[str]:
        """Every name that it uses, among other words."""
        return set(NAME.findall(self.text))


def without_comments(text: str) -> str:
    return re.sub(_SKIPPED, lambda found: found[0] if found[0][0] == '"' else " ", text, flags=re.DOTALL)


def header_of(bare: str) -> tuple[tuple[int, int], int]:
    """The version and the target of a text without comments, or zeros."""
    found = _HEADER.search(bare)
    major, minor, target = map(int, found.groups()) if found else (0, 0, 0)
    return (major, minor), target


def statements_of(text: str) -> Iterator[Statement]:
    at = 0
    while start := next((match for match in _START.finditer(text, at) if match[1]), None):
        if unended := _UNENDED.match(text, start.start()):
            end, declared = unended.end(), None
        else:
            end = _end_of_statement(text, start.end())
            declared = _DECLARED.match(text, start.start(), end)
        yield Statement(
            text[at:end], start.start() - at, start[1], **(declared.groupdict() if declared else {})
        )
        at = end


def _end_of_statement(text: str, at: int) -> int:
    """It ends with a semicolon, or with its body. Braces after = hold values, and are no body."""
    has_values = False
    for mark in _MARK.finditer(text, at):
        has_values |= mark[1] == "="
        if mark[1] == ";":
            return mark.end()
        if mark[1] == "{" and not has_values:
            return _end_of_body(text, mark.start())
    return len(text)


def _end_of_body(text: str, at: int) -> int:
    depth = 0
    for mark in _BRACE.finditer(text, at):
        depth += (mark[1] == "{") - (mark[1] == "}")
        if not depth:
            return mark.end()
    return len(text)
