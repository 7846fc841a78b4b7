"""Gives every thread a few bytes in the state space that a form names, and points an address at them."""

from dataclasses import dataclass

from ptxconform.model.table import Field
from ptxconform.probes.tools.recipe import Columns, word_columns

SPACES = ("global", "shared", "local", "const", "param")
_VARIABLES = {"shared": "svar", "local": "lvar", "const": "cvar", "param": "kparam"}
_CARRIERS = {4: ("b32", "%r4"), 8: ("b64", "%d4"), 16: ("v4.b32", "{%r4, %r5, %r6, %r7}")}


def space_of(form: str) -> str:
    """The state space without its sub-qualifier, or "generic"."""
    named = [word.partition("::")[0] for word in form.split(".")]
    return next((space for space in SPACES if space in named), "generic")


def windows_of(form: str) -> tuple[str, ...]:
    """The spaces that the form's address may point into."""
    opcode, *modifiers = form.split(".")
    if space_of(form) != "generic":
        return (space_of(form),)
    if opcode == "ldu" or "mmio" in modifiers or any(word[:2] in ("L1", "L2") for word in modifiers):
        return ("global",)
    if opcode in ("atom", "red") or {"volatile", "relaxed", "acquire", "release"} & set(modifiers):
        return ("global", "shared")
    return ("global", "shared", "local")


@dataclass(frozen=True)
class Cell:
    """It starts as the input field `memory`, which must be the first of its row.

    A global cell is that field itself, or, if it is to be written, the output's first field, `memory`.
    With several windows the address is generic, and the input field `window` picks one for each thread.
    """

    windows: tuple[str, ...]
    size: int
    threads: int
    written: bool

    def window_column(self, rows: int) -> Columns:
        count = len(self.windows)
        return word_columns(window=(row % count for row in range(rows))) if count > 1 else {}

    def fill(self) -> list[str]:
        kind, carrier = _CARRIERS[self.size]
        stores = []
        if "global" in self.windows and self.written:
            stores += [f"st.global.{kind} [out.memory], {carrier};"]
        if "shared" in self.windows:
            stores += [
                f".shared .align 16 .b8 svar[{self.size * self.threads}];",
                "mov.u32 %r8, svar;",
                f"mad.lo.u32 %r8, %thread, {self.size}, %r8;",
                f"st.shared.{kind} [%r8], {carrier};",
            ]
        if "local" in self.windows:
            stores += [f".local .align 16 .b8 lvar[{self.size}];", f"st.local.{kind} [lvar], {carrier};"]
        return [f"ld.global.{kind} {carrier}, [in.memory];", *stores] if stores else []

    def aim(self, pointer: str, owner: str = "%thread") -> list[str]:
        """Points %a0 or the 32-bit %a1 at the cell of the thread whose index is in `owner`."""
        first, *others = self.windows
        lines = self._address(first, pointer, owner)
        if others:
            lines += ["cvta.global.u64 %a0, %a0;", "ld.global.u32 %r9, [in.window];"]
        for number, window in enumerate(others, 1):
            lines += [
                *self._address(window, "%d5", owner),
                f"setp.eq.u32 %p{number}, %r9, {number};",
                f"@%p{number} cvta.{window}.u64 %a0, %d5;",
            ]
        return lines

    def read_back(self) -> list[str]:
        """Copies the cell to the output, naming its space, so that a write to a wrong window shows."""
        kind, carrier = _CARRIERS[self.size]
        lines = []
        for number, window in enumerate(self.windows):
            if window != "global":
                guard = f"@%p{number} " if number else ""
                lines += [
                    f"{guard}ld.{window}.{kind} {carrier}, [{'%r8' if window == 'shared' else 'lvar'}];",
                    f"{guard}st.global.{kind} [out.memory], {carrier};",
                ]
        return lines

    def _address(self, window: str, pointer: str, owner: str) -> list[str]:
        if window == "global" and owner == "%thread":
            return [f"mov.u64 {pointer}, {'%out' if self.written else '%in'};"]
        if window == "global":
            return [
                f"sub.s32 %r10, {owner}, %thread;",
                f"mad.wide.s32 {pointer}, %r10, out.stride, %out;",
            ]
        width, part = (32, "lo") if pointer == "%a1" else (64, "wide")
        lines = [f"mov.u{width} {pointer}, {_VARIABLES[window]};"]
        if window == "shared":
            lines += [f"mad.{part}.u32 {pointer}, {owner}, {self.size}, {pointer};"]
        return lines


OFFSET = Field("offset", "u32")
"""Where in its cell a thread's access lies, in bytes."""


def add_offset(pointer: str) -> str:
    if pointer == "%a1":
        return "ld.global.u32 %r9, [in.offset];\nadd.u32 %a1, %a1, %r9;"
    return "ld.global.u32 %r9, [in.offset];\ncvt.u64.u32 %d5, %r9;\nadd.s64 %a0, %a0, %d5;"
