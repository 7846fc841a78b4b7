"""Links PTX modules by joining their text.

Each top-level statement is kept whole. Private names that clash are changed, a declaration is matched with its
definition, and of several weak definitions the first is kept. Source lines and debug sections are left out.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ptxemu.dropin.gpu.status import Status, require

_STRING = r'"[^"\n]*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_HEADER = re.compile(r"\.version\s+(\d{1,3})\.(\d)\s+\.target\s[^\n]*?_(\d{1,3})")
_UNENDED = re.compile(
    r"\.(?:version|address_size)\s+[\d.]+|\.target\s+\w+(?:\s*,\s*\w+)*|\.(?:file|loc)\s[^\n]*"
)
_NAME = re.compile(r"(?<![.\w$%])[A-Za-z_$%][\w$]*")
_LINKAGE = re.compile(r"\s*(\.(?:visible|extern|weak|common)\b)?")


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", text)


def header_of(bare: str) -> tuple[tuple[int, int], int]:
    """The version and the target of a text without comments, or zeros."""
    found = _HEADER.search(bare)
    major, minor, target = map(int, found.groups()) if found else (0, 0, 0)
    return (major, minor), target


class _Statement(NamedTuple):
    name: str
    linkage: str
    rest: str
    is_function: bool

    @property
    def defines(self) -> bool:
        return self.rest.endswith("}") if self.is_function else self.linkage != ".extern"


def link(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    bare = [without_comments(text) for text in texts]
    versions, targets = zip(*map(header_of, bare), strict=True)
    statements = _with_private_names_apart([_UNENDED.sub("", text) for text in bare])
    definitions = _definitions(statements)
    lines = [".version {}.{}".format(*max(versions)), f".target sm_{max(targets)}", ".address_size 64"]
    declared: set[str] = set()
    for statement in statements:
        definition = definitions.get(statement.name, statement)
        if not statement.is_function:
            statement = definition  # a variable is defined where it is first mentioned
        if statement.name not in declared or (
            statement is definition and statement.is_function and statement.defines
        ):
            lines.append(f"{definition.linkage} {statement.rest}")
        declared.add(statement.name)
    return "\n".join(lines)


def _definitions(statements: list[_Statement]) -> dict[str, _Statement]:
    chosen: dict[str, _Statement] = {}
    for statement in sorted(statements, key=lambda each: each.linkage != ".visible"):
        if statement.defines:
            first = chosen.setdefault(statement.name, statement)
            clashes = first is not statement and statement.linkage == ".visible"
            require(
                not clashes, Status.INVALID_PTX, f"{statement.name} is defined in two of the linked modules"
            )
    return chosen


def _with_private_names_apart(texts: list[str]) -> list[_Statement]:
    modules = [list(_statements(text)) for text in texts]
    users = Counter(name for module in modules for name in {statement.name for statement in module})
    statements: list[_Statement] = []
    for number, (text, module) in enumerate(zip(texts, modules, strict=True)):
        clashing = {each.name for each in module if not each.linkage and users[each.name] > 1}
        statements += _statements(_renamed(text, clashing, f"$module{number}"))
    return statements


def _renamed(text: str, names: set[str], suffix: str) -> str:
    return _NAME.sub(lambda found: found[0] + suffix * (found[0] in names), text)


def _statements(text: str) -> Iterator[_Statement]:
    start = depth = 0
    for mark in re.finditer(rf"{_STRING}|[{{;]|}}(?:\s*;)?", text):
        depth += {"{": 1, "}": -1}.get(mark[0][0], 0)
        if depth == 0 and mark[0][0] in "};":
            linkage, rest = _LINKAGE.split(text[start : mark.end()], maxsplit=1)[1:]
            start, head = mark.end(), re.sub(r"\([^()]*\)", " ", rest.partition("{")[0])
            if (name := _NAME.search(head)) and not head.lstrip().startswith((".section", ".pragma")):
                is_function = bool(re.search(r"\.(func|entry)\b", head))
                yield _Statement(name[0], linkage or "", rest.strip(), is_function)
