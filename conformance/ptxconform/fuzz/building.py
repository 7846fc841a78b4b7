"""Turns Hypothesis's choices into programs.

The choices are plain numbers, read modulo whatever is on offer. So the strategy stays the same while the search
learns which instructions a target has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

from ptxconform.fuzz.program import Control, Flow, Operand, Program, Step
from ptxconform.fuzz.shapes import Shape, link
from ptxconform.model.table import Field
from ptxconform.probes.tools import registers

ROWS = 64
"""Two warps."""
LONGEST = 8
LETTERS = {1: "p", 16: "h", 32: "r", 64: "d"}

_MOST_OPERANDS = 8
_Option = TypeVar("_Option")
_NEW, _CONSTANT = -1, -2
"""A choice of operand is one of these, or counts back through the registers of the right width."""
_SAME_CONTROL = "same"


@dataclass(frozen=True)
class Wish:
    """One instruction of a program, before it is known which instructions there are."""

    opcode: int
    shape: int
    sources: Sequence[int] = (_NEW,) * _MOST_OPERANDS
    result: int = _NEW
    flow: Flow | str | None = None
    condition: int = _NEW
    negated: bool = False
    unifies_nans: bool = True


def _one_of(options: Sequence[_Option]) -> st.SearchStrategy[_Option]:
    """Hypothesis mixes in integers that it finds in the source of loaded modules, so a seed would depend on those.

    No source holds the integers that are drawn here.
    """
    first = 3**30
    return st.integers(first, first + len(options) - 1).map(lambda number: options[number - first])


_numbers = _one_of(range(1 << 14))
_wishes = st.builds(
    Wish,
    opcode=_numbers,
    shape=_numbers,
    sources=st.tuples(*[_one_of((0, 0, 0, 1, 2, _NEW, _NEW, _CONSTANT))] * _MOST_OPERANDS),
    result=_one_of((_NEW, _NEW, _NEW, _NEW, 0, 1)),
    flow=_one_of((None, None, None, None, None, _SAME_CONTROL, _SAME_CONTROL, Flow.GUARD, *Flow)),
    condition=_one_of((0, 0, 1, _NEW)),
    negated=st.booleans(),
    unifies_nans=_one_of((False, False, True)),
)
wish_lists = st.lists(_wishes, min_size=2, max_size=LONGEST)


class Pool:
    """Opcodes are equally likely, or the thousands of comparisons would crowd out the rest."""

    def __init__(self, shapes: Sequence[Shape] = ()) -> None:
        self._by_opcode: dict[str, dict[Shape, None]] = {}
        for shape in shapes:
            self.add(shape)

    def __bool__(self) -> bool:
        return bool(self._by_opcode)

    def add(self, shape: Shape) -> None:
        self._by_opcode.setdefault(shape.row.opcode, {})[shape] = None

    def remove(self, shapes: Sequence[Shape]) -> None:
        for shape in shapes:
            members = self._by_opcode.get(shape.row.opcode, {})
            members.pop(shape, None)
            if not members:
                self._by_opcode.pop(shape.row.opcode, None)

    def choose(self, wish: Wish, offset: int) -> Shape:
        """Hypothesis favours some numbers. An offset that changes between programs evens that out."""
        shapes = list(list(self._by_opcode.values())[(wish.opcode + offset) % len(self._by_opcode)])
        return shapes[(wish.shape + offset // len(self._by_opcode)) % len(shapes)]


def alone(shape: Shape, rng: Random) -> Program:
    """One instruction on fresh operands."""
    return build([(shape, Wish(0, 0))], rng)


def build(wishes: Sequence[tuple[Shape, Wish]], rng: Random) -> Program:
    builder = _Builder(rng)
    for shape, wish in wishes:
        if not (shape.fusable and any(step.shape.fusable for step in builder.steps)):
            builder.add(shape, wish)
    if builder.chain:
        builder.add(link(f"{builder.chain}c.u32"), Wish(0, 0, flow=_SAME_CONTROL))
    return Program(tuple(builder.steps), builder.values)


class _Builder:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self.steps: list[Step] = []
        self.values: dict[str, list[int]] = {}
        self.chain = ""
        """The kind of carry that every thread holds here, if any."""

    def add(self, shape: Shape, wish: Wish) -> None:
        last = self.steps[-1] if self.steps else None
        step = Step(shape, {}, self._control(wish, last), wish.unifies_nans and bool(shape.open_nans))
        if last and last.region != step.region:
            self.chain = ""
        if shape.reads_carry and self.chain != shape.chain:
            self._append(Step(link(f"{shape.chain}.cc.u32"), {}, step.region), Wish(0, 0))
        self._append(step, wish)

    def _append(self, step: Step, wish: Wish) -> None:
        shape, operands = step.shape, dict[str, Operand]()
        for source, choice in zip(shape.sources, wish.sources, strict=False):
            # ptxas folds an instruction whose sources are all constants, by rules that are not the card's.
            others = len(shape.sources) > 1 and all(isinstance(each, str) for each in operands.values())
            if choice == _CONSTANT and others and shape.takes_constant(source):
                operands[source.name] = shape.as_constant(source, registers.draw(self._rng, source))
            else:
                operands[source.name] = self._register(source, choice)
        for result in shape.results:
            # With two results, the manual does not say whether the first is written before a source is read.
            operands[result.name] = self._register(result, wish.result if len(shape.results) == 1 else _NEW)
        self.steps.append(replace(step, operands=operands))
        if shape.writes_carry:
            everywhere = step.control == step.region or self.chain == shape.chain
            self.chain = shape.chain if everywhere else ""

    def _control(self, wish: Wish, last: Step | None) -> Control | None:
        if not isinstance(wish.flow, Flow):
            return last.control if last and wish.flow else None
        register = self._register(Control(wish.flow, "").field, wish.condition)
        return Control(wish.flow, register, wish.negated)

    def _register(self, field: Field, choice: int) -> str:
        """Results are offered first, the latest first, so that instructions feed one another."""
        letter = LETTERS[registers.width(field)]
        results = [each.name for step in self.steps[::-1] for each in step.registers(step.shape.results)]
        offered = [name for name in dict.fromkeys([*results, *self.values]) if name[0] == letter]
        if 0 <= choice < len(offered) and (results or choice):
            return offered[choice]
        name = f"{letter}{len(self.values)}"
        self.values[name] = [registers.draw(self._rng, field) for _ in range(ROWS)]
        return name
