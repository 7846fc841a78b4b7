"""Links PTX modules by joining their text.

Each outermost statement is kept whole. Private names that clash are changed, a declaration is matched with its
definition, and of several weak definitions the first is kept. Source lines are kept, and debug sections left out.
"""

import re
from collections import Counter

from ptxemu.dropin.gpu.ptx_text import NAME, Statement, header_of, statements_of, without_comments
from ptxemu.dropin.gpu.status import Status, require

_LINKAGES = (".visible", ".extern", ".weak", ".common")
_LEFT_OUT = (".version", ".target", ".address_size", ".section")
_FILE_NUMBER = re.compile(r"(\.file|\.loc|inlined_at)\s+(\d{1,9})\b")


def link(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    bare = [without_comments(text) for text in texts]
    versions, targets = zip(*map(header_of, bare), strict=True)
    statements = _with_private_names_apart(_with_files_apart(bare))
    definitions = _definitions(statements)
    lines = [".version {}.{}".format(*max(versions)), f".target sm_{max(targets)}", ".address_size 64"]
    declared: set[str] = set()
    for statement in statements:
        definition = definitions.get(statement.name, statement)
        if not _is_function(statement):
            statement = definition  # a variable is defined where it is first mentioned
        if statement.kind == "alias" or not statement.name:
            lines.append(statement.text[statement.start :])
        elif statement.name not in declared or (statement is definition and _has_body(statement)):
            rest = statement.text[statement.start + len(_linkage(statement)) :]
            lines.append(f"{_linkage(definition)} {rest.strip()}")
        declared.add(statement.name)
    return "\n".join(lines)


def _linkage(statement: Statement) -> str:
    return statement.directive if statement.directive in _LINKAGES else ""


def _is_function(statement: Statement) -> bool:
    return statement.kind in ("entry", "func", "alias")


def _has_body(statement: Statement) -> bool:
    return statement.text.endswith("}")


def _defines(statement: Statement) -> bool:
    if _is_function(statement):
        return _has_body(statement)
    return bool(statement.name) and statement.directive != ".extern"


def _definitions(statements: list[Statement]) -> dict[str, Statement]:
    chosen: dict[str, Statement] = {}
    for statement in sorted(filter(_defines, statements), key=lambda each: each.directive != ".visible"):
        first = chosen.setdefault(statement.name, statement)
        clashes = first is not statement and statement.directive == ".visible"
        require(not clashes, Status.INVALID_PTX, f"{statement.name} is defined in two of the linked modules")
    return chosen


def _with_files_apart(texts: list[str]) -> list[str]:
    """Each module numbers its own source files."""
    numbers: dict[tuple[int, int], int] = {}

    def renumbered(module: int, text: str) -> str:
        return _FILE_NUMBER.sub(
            lambda found: f"{found[1]} {numbers.setdefault((module, int(found[2])), len(numbers) + 1)}", text
        )

    return [renumbered(module, text) for module, text in enumerate(texts)]


def _with_private_names_apart(texts: list[str]) -> list[Statement]:
    modules = [[each for each in statements_of(text) if each.directive not in _LEFT_OUT] for text in texts]
    users = Counter(name for module in modules for name in {each.name for each in module} if name)
    statements: list[Statement] = []
    for number, module in enumerate(modules):
        linked = {each.name for each in module if _linkage(each)}
        clashing = {each.name for each in module if users[each.name] > 1} - linked
        statements += (_renamed(each, clashing, f"$module{number}") for each in module)
    return statements


def _renamed(statement: Statement, names: set[str], suffix: str) -> Statement:
    if not (statement.name and names and names & statement.mentions):
        return statement
    return next(
        statements_of(NAME.sub(lambda found: found[0] + suffix * (found[0] in names), statement.text))
    )
