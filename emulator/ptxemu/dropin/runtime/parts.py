"""Splits a module into parts that can be loaded apart, so that a program pays only for the kernels that it uses."""

import re
from collections.abc import Iterable

from ptxemu.dropin.gpu.ptx_text import Statement, statements_of
from ptxemu.forking import cached_property

# The address of a function or of a constant means something only in its own module, and may be handed on.
_TAKES_ADDRESSES = re.compile(r"\.callprototype|\.calltargets|cvta\.const|generic\(")


class Parts:
    """Kernels that reach the same variable belong to one part. A function may be in several."""

    def __init__(self, text: str) -> None:
        self._statements = [each for each in statements_of(text) if each.directive != ".section"]
        self._named: dict[str, list[Statement]] = {}
        for each in self._statements:
            if each.name:
                self._named.setdefault(each.name, []).append(each)
        self._variables = self._names_of("global", "const")
        self._is_whole = any(_TAKES_ADDRESSES.search(each.text) for each in self._statements)

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def part_with(self, name: str) -> frozenset[str]:
        """The names in the part of a kernel or a variable."""
        if self._is_whole:
            return frozenset(self._named)
        part, settled = self._reached_from(name), set[str]()
        while variables := (part & self._variables) - settled:
            settled |= variables
            part = part.union(*(names for names in self._groups if not names.isdisjoint(variables)))
        return part

    def text_of(self, part: frozenset[str]) -> str:
        """What is left out leaves its lines blank, so that a fault names the line of the whole module."""
        return "".join(
            each.text if not each.name or each.name in part else "\n" * each.text.count("\n")
            for each in self._statements
        )

    def _names_of(self, *kinds: str) -> set[str]:
        return {each.name for each in self._statements if each.kind in kinds}

    @cached_property
    def _groups(self) -> list[frozenset[str]]:
        return list(map(self._reached_from, self._names_of("entry") | self._variables))

    def _reached_from(self, root: str) -> frozenset[str]:
        reached: set[str] = set()
        fresh: Iterable[str] = [root]
        while fresh:
            reached.update(fresh)
            mentioned = set().union(*(each.mentions for name in fresh for each in self._named[name]))
            fresh = (mentioned & self._named.keys()) - reached
        return frozenset(reached)
