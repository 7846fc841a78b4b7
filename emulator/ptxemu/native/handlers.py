"""Builds the handler of a form: a loop over rows of registers around its traced meaning.

A handler takes the state, its operands, a row of flags, the span of threads in which any is set, and whether all
in that span are. If it returns anything but DONE, the step can be taken again from the start.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from ptxemu.isa import atomic, memory
from ptxemu.isa.form import Form
from ptxemu.isa.notation import Definition, Kind
from ptxemu.machine.batch import VECTOR
from ptxemu.machine.operands import paired
from ptxemu.native.code import Code, Variable
from ptxemu.native.records import ALL_FLAGS, OPERAND_WORDS, WINDOWED, WORD, Outcome, Record, Region, State
from ptxemu.numeric.lanes import Lanes, select
from ptxemu.profiles import Profile

_Move = Callable[[Lanes, Lanes], None]
"""Takes a thread's number and a host address."""
_MAY_SPREAD = ("shared", "local", "generic")


class Input(NamedTuple):
    """How a source is read."""

    stored: int
    width: int
    offset: bool
    constant: bool
    inverted: bool


class Output(NamedTuple):
    stored: int
    signed: bool


class Shape(NamedTuple):
    """All that a handler depends on, except for the profile.

    Its operands are the scalars of `sources`, then those of `destinations`.
    """

    definition: Definition
    form: Form
    sources: tuple[tuple[str, Input | tuple[Input, ...]], ...]
    destinations: tuple[Output | tuple[Output, ...], ...]
    overwrites_address: bool


class _Access(NamedTuple):
    size: int
    writing: bool
    repeatable: bool
    """Doing some of it twice does no harm, so it need not all be checked first."""
    one: _Move
    evenly: dict[int, _Move]
    """Short cuts for a vector of threads whose addresses are this many bytes apart."""
    uniform: bool = False
    """All threads have one address, and `one` serves them all."""


class _Row(NamedTuple):
    address: Lanes
    offset: Lanes


def can_handle(definition: Definition) -> bool:
    return definition.kind is Kind.PURE or definition.meaning in _ACCESSES


def build(shape: Shape, profile: Profile) -> str:
    handler = _Handler(shape, profile)
    _ACCESSES.get(shape.definition.meaning, _Handler.compute)(handler)
    return handler.code.text()


class _Handler:
    def __init__(self, shape: Shape, profile: Profile) -> None:
        self.profile = profile
        self.shape, self.form, self.code = shape, shape.form, Code(6)
        state, self._operands, self.flags, self.low, self.high, self.dense = self.code.parameters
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
    def each_vector(self) -> Iterator[tuple[Lanes, Lanes]]:
        """For each vector of threads that is not all idle: the first one's number, and whether none is idle."""
        with self.code.loop(self.low, self.high, VECTOR) as at:
            flags = self.code.load(8 * VECTOR, self.flags + at)
            with self.code.when(flags != 0):
                yield at, flags == ALL_FLAGS

    def read(self, source: Any, at: Lanes, *, is_vector: bool = True) -> Any:
        if isinstance(source, list):
            return [self.read(element, at, is_vector=is_vector) for element in source]
        how, row = source
        if how.constant:
            value = row.offset.to(how.width)
            return self.code.splat(value) if is_vector else value
        width = max(how.stored, 8)
        value = self.code.load(width, row.address + at * (width // 8), is_vector=is_vector).to(how.stored)
        if how.offset:
            value += self.code.splat(row.offset.to(how.stored)) if is_vector else row.offset.to(how.stored)
        return ~value if how.inverted else value.to(how.width)

    def write(self, results: Any, at: Lanes, only: Lanes | None = None) -> None:
        for (how, row), result in paired(self.destinations, results):
            width = max(how.stored, 8)
            address, value = row.address + at * (width // 8), result.to(width, how.signed)
            if only is not None:
                value = select(only, value, self.code.load(width, address, is_vector=True))
            self.code.store(address, value)

    def compute(self) -> None:
        meaning, sources = self.shape.definition.meaning_on(self.profile), self.sources.items()
        self._for_all(
            lambda at: meaning(self.form, **{name: self.read(source, at) for name, source in sources})
        )

    def _for_all(self, results_at: Callable[[Lanes], Any]) -> None:
        with self.code.when(self.dense != 0):
            with self.code.loop(self.low, self.high, VECTOR) as at:
                self.write(results_at(at), at)
            self.code.give(Outcome.DONE)
        with self.each_vector() as (at, all_active):
            results = results_at(at)
            with self.code.when(all_active):  # a masked store is several times slower on some CPUs
                self.write(results, at)
            with self.code.when(~all_active):
                self.write(results, at, only=self.code.load(8, self.flags + at, is_vector=True) != 0)

    def load(self) -> None:
        code, size, count = self.code, min(self.form.type.size, 8), len(self.destinations[0])

        def values_at(address: Lanes) -> list[Lanes]:
            return [code.load(8 * size, address + index * size) for index in range(count)]

        def broadcast_to_all(thread: Lanes, address: Lanes) -> None:
            values = list(map(code.splat, values_at(address)))
            self._for_all(lambda at: values)

        access = _Access(
            count * size,
            writing=False,
            repeatable=not self.shape.overwrites_address,
            one=lambda thread, address: self.write(values_at(address), thread),
            evenly={0: lambda at, address: self.write(list(map(code.splat, values_at(address))), at)},
        )
        if count == 1:
            access.evenly[size] = lambda at, address: self.write(
                [code.load(8 * size, address, is_vector=True)], at
            )
        if (
            self.sources["a"][0].constant and self.form.space not in _MAY_SPREAD
        ):  # as a kernel's parameters are
            access = access._replace(one=broadcast_to_all, uniform=True)
        self._access(access)

    def store(self) -> None:
        size, values = min(self.form.type.size, 8), self.sources["b"]

        def one(thread: Lanes, address: Lanes, *, is_vector: bool = False) -> None:
            for index, value in enumerate(self.read(values, thread, is_vector=is_vector)):
                self.code.store(address + index * size, value)

        evenly: dict[int, _Move] = {size: partial(one, is_vector=True)} if len(values) == 1 else {}
        self._access(_Access(len(values) * size, writing=True, repeatable=True, one=one, evenly=evenly))

    def update(self) -> None:
        """Blocks that share words run on one core, so no host atomic is needed."""

        def one(thread: Lanes, address: Lanes) -> None:
            operands = {
                name: self.read(self.sources[name], thread, is_vector=False)
                for name in "abc"
                if name in self.sources
            }
            old = self.code.load(self.form.type.width, address)
            self.code.store(address, atomic.combine(self.form, old=old, **operands))
            self.write(old, thread)

        self._access(_Access(self.form.type.size, writing=True, repeatable=False, one=one, evenly={}))

    def _access(self, access: _Access) -> None:
        """Gives up at an access that is illegal or in another region. NumPy then repeats the whole step."""
        region = self._find_region()
        read_only = (region[Region.WRITABLE] == 0) & int(access.writing)
        with self.code.when((region[Region.SIZE] < access.size) | read_only):
            self.code.give(Outcome.STEP)
        if not access.repeatable:
            self._each_access(access._replace(one=lambda thread, address: None, evenly={}), region)
        self._each_access(access, region)

    def _each_access(self, access: _Access, region: Record) -> None:
        code, space, source, size = self.code, self.form.space, self.sources["a"], access.size
        start = code.constant(0) if space in WINDOWED else region[Region.START]
        last, host, spread = region[Region.SIZE] - size, region[Region.HOST] - start, region[Region.SPREAD]

        def spread_of(thread: Lanes) -> Lanes:
            return code.load(64, spread + thread * WORD) if space in _MAY_SPREAD else code.constant(0)

        def check(addresses: Lanes, start: Lanes, last: Lanes) -> None:
            # An address out of range makes a difference negative, and a misaligned one sets a low bit.
            offsets = addresses - start
            trouble = ((offsets | (last - offsets)) & (1 << 63)) | (addresses & (size - 1))
            with code.when(code.reduce("or", trouble != 0)):
                code.give(Outcome.STEP)

        if access.uniform:
            address = self.read(source, self.low, is_vector=False)
            check(address, start, last)
            access.one(self.low, host + address)
            return
        with self.each_vector() as (at, all_active):
            base = host + spread_of(at)
            together = all_active & (spread_of(at) == spread_of(at + (VECTOR - 1)))
            with code.when(together), ExitStack() as otherwise:
                addresses, first = self.read(source, at), self.read(source, at, is_vector=False)
                for step, move in access.evenly.items():
                    steps = code.vector([code.constant(lane * step) for lane in range(VECTOR)])
                    is_even = code.reduce("and", addresses - code.splat(first) == steps)
                    with code.when(is_even):
                        check(first, start, last)
                        check(first + (VECTOR - 1) * step, start, last)
                        move(at, base + first)
                    otherwise.enter_context(code.when(~is_even))
                check(addresses, code.splat(start), code.splat(last))
                for lane in range(VECTOR):
                    access.one(at + lane, base + self.read(source, at + lane, is_vector=False))
            with (
                code.when(~together),
                code.loop(at, at + VECTOR) as thread,
                code.when(code.load(8, self.flags + thread) != 0),
            ):
                address = self.read(source, thread, is_vector=False)
                check(address, start, last)
                access.one(thread, host + spread_of(thread) + address)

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
