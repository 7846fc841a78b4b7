"""Builds the handler of a form: a loop over rows of registers around its traced meaning.

A handler takes the state, its operands, a row of flags and the span of threads in which any is set. If it returns
anything but DONE, it has changed nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ptxemu.isa import atomic, memory
from ptxemu.isa.form import Form
from ptxemu.isa.notation import Definition, Kind
from ptxemu.machine.batch import VECTOR
from ptxemu.machine.execute import paired
from ptxemu.native.code import Code, Variable
from ptxemu.native.records import OPERAND_WORDS, WINDOWED, WORD, Outcome, Record, Region, State
from ptxemu.numeric.lanes import Lanes, select


class Input(NamedTuple):
    """How a source is read. Whether its row is a register or a constant makes no difference."""

    stored: int
    width: int
    offset: bool
    inverted: bool


class Output(NamedTuple):
    stored: int
    signed: bool


class Shape(NamedTuple):
    """All that a handler depends on. Its operands are the scalars of `sources`, then those of `destinations`."""

    definition: Definition
    form: Form
    sources: tuple[tuple[str, Input | tuple[Input, ...]], ...]
    destinations: tuple[Output | tuple[Output, ...], ...]


class _Row(NamedTuple):
    address: Lanes
    step: Lanes
    offset: Lanes


def can_handle(definition: Definition) -> bool:
    return definition.kind is Kind.PURE or definition.meaning in _ACCESSES


def build(shape: Shape) -> str:
    handler = _Handler(shape)
    _ACCESSES.get(shape.definition.meaning, _Handler.compute)(handler)
    return handler.code.text()


class _Handler:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.form, self.code = shape, shape.form, Code(5)
        state, self._operands, self.flags, self.low, self.high = self.code.parameters
        self.state = Record(self.code, state)
        self.sources = {name: self._with_rows(source) for name, source in shape.sources}
        self.destinations = [self._with_rows(destination) for destination in shape.destinations]

    def _with_rows(self, operand: Any) -> Any:
        if not isinstance(operand, Input | Output):
            return [self._with_rows(element) for element in operand]
        record = Record(self.code, self._operands)
        self._operands += OPERAND_WORDS * WORD
        return operand, _Row(*(record[word] for word in range(OPERAND_WORDS)))

    @contextmanager
    def each(self, is_vector: bool = True) -> Iterator[tuple[Lanes, Lanes]]:
        """For each thread or vector of threads that is not all idle: the first one's number, and the flags."""
        code, count = self.code, VECTOR if is_vector else 1
        with (
            code.loop(self.low, self.high, count) as at,
            code.when(code.load(8 * count, self.flags + at) != 0),
        ):
            yield at, code.load(8, self.flags + at, is_vector) != 0

    def read(self, source: Any, at: Lanes, is_vector: bool = True) -> Any:
        if isinstance(source, list):
            return [self.read(element, at, is_vector) for element in source]
        how, row = source
        value = self.code.load(max(how.stored, 8), row.address + at * row.step, is_vector).to(how.stored)
        if how.offset:
            value += self.code.splat(row.offset.to(how.stored)) if is_vector else row.offset.to(how.stored)
        return ~value if how.inverted else value.to(how.width)

    def write(self, results: Any, at: Lanes, active: Lanes, is_vector: bool = True) -> None:
        for (how, row), result in paired(self.destinations, results):
            width = max(how.stored, 8)
            address = row.address + at * (width // 8)
            before = self.code.load(width, address, is_vector)
            self.code.store(address, select(active, result.to(width, how.signed), before))

    def compute(self) -> None:
        with self.each() as (at, active):
            sources = {name: self.read(source, at) for name, source in self.sources.items()}
            self.write(self.shape.definition.meaning(self.form, **sources), at, active)

    def load(self) -> None:
        width, count = min(self.form.type.width, 64), len(self.destinations[0])
        located = self._locate(count * width // 8, writing=False)
        with self.each() as (at, active):
            addresses = [self.code.load(64, located + (at + lane) * WORD) for lane in range(VECTOR)]
            values = [
                self.code.vector(
                    [self.code.load(width, address + index * width // 8) for address in addresses]
                )
                for index in range(count)
            ]
            self.write(values, at, active)

    def store(self) -> None:
        size = min(self.form.type.size, 8)
        located = self._locate(len(self.sources["b"]) * size, writing=True)
        with self.each() as (at, _):
            for lane in range(VECTOR):
                address = self.code.load(64, located + (at + lane) * WORD)
                for index, value in enumerate(self.read(self.sources["b"], at + lane, is_vector=False)):
                    self.code.store(address + index * size, value)

    def update(self) -> None:
        """Blocks that share words run on one core, so no host atomic is needed."""
        located = self._locate(self.form.type.size, writing=True)
        with self.each(is_vector=False) as (at, active):
            operands = {
                name: self.read(self.sources[name], at, False) for name in "abc" if name in self.sources
            }
            address = self.code.load(64, located + at * WORD)
            old = self.code.load(self.form.type.width, address)
            self.code.store(address, atomic.combine(self.form, old=old, **operands))
            self.write(old, at, active, is_vector=False)

    def _locate(self, size: int, writing: bool) -> Lanes:
        """Fills the row of host addresses, or gives up unless all accesses are legal and in one region."""
        code, space = self.code, self.form.space
        region = self._find_region()
        with code.when((region[Region.SIZE] < size) | ((region[Region.WRITABLE] == 0) & int(writing))):
            code.give(Outcome.STEP)
        start = code.constant(0) if space in WINDOWED else region[Region.START]
        first, last, host, nowhere = map(
            code.splat, (start, region[Region.SIZE] - size, region[Region.HOST], self.state[State.NOWHERE])
        )
        located, spread = self.state[State.LOCATED], region[Region.SPREAD]
        # An address out of range makes a difference negative, and a misaligned one sets a low bit.
        trouble = Variable(code, first.constant(0))
        with self.each() as (at, active):
            address = self.read(self.sources["a"], at)
            offset = address - first
            bad = ((offset | (last - offset)) & (1 << 63)) | (address & (size - 1))
            trouble.set(trouble.get() | select(active, bad, 0))
            if space in ("shared", "local", "generic"):
                offset += code.load(64, spread + at * WORD, is_vector=True)
            code.store(located + at * WORD, select(active, host + offset, nowhere))
        with code.when(code.reduce("or", trouble.get()) != 0):
            code.give(Outcome.STEP)
        return located

    def _find_region(self) -> Record:
        """The window of the form's space, or else the region that the first active thread points into."""
        code, space = self.code, self.form.space
        regions, record_size = self.state[State.REGIONS], len(Region) * WORD
        if space in WINDOWED:
            return Record(code, regions + WINDOWED.index(space) * record_size)
        first = Variable(code, self.low)
        again = code.label()
        with code.when(code.load(8, self.flags + first.get()) == 0):
            first.set(first.get() + 1)
            code.jump(again)
        address = self.read(self.sources["a"], first.get(), is_vector=False)
        index = Variable(code, code.constant(len(WINDOWED) if space == "global" else 0))
        again = code.label()
        with code.when(index.get() >= self.state[State.REGION_COUNT]):
            self.state[State.MISSED] = address
            code.give(Outcome.MISS)
        region = Record(code, regions + index.get() * record_size)
        with code.when(address - region[Region.START] >= region[Region.SIZE]):
            index.set(index.get() + 1)
            code.jump(again)
        return region


_ACCESSES: dict[Callable[..., Any], Callable[[_Handler], None]] = {
    memory.load: _Handler.load,
    memory.store: _Handler.store,
    atomic.atomic: _Handler.update,
}
