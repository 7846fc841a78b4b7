"""Runs batches on the interpreter, on every core where that cannot change the result."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ptxemu import card
from ptxemu.errors import Error
from ptxemu.isa.special import SPECIAL_REGISTERS, Position
from ptxemu.machine import host, scheduler
from ptxemu.machine.batch import Batch
from ptxemu.machine.launch import Launch
from ptxemu.native import encoding, interpreter
from ptxemu.native.records import WINDOWED, WORD, Outcome, Region, State
from ptxemu.numeric.arrays import UNSIGNED, Array
from ptxemu.program.ops import Special

VARIABLE = "PTXEMU_THREADS"

_BATCH_THREADS = 256
"""So that the registers in use stay in the CPU's first cache."""
_SHARE_THREADS = 1 << 17
"""The most that a core takes on at a time."""
_PARALLEL_WORK = 1 << 20
"""Threads times instructions, below which starting a second core is not worth it."""
_MAX_REGIONS = 64


def run(launch: Launch, first_block: int = 0) -> None:
    """Runs the blocks from this one on."""
    code = encoding.of(launch.kernel)
    threads = (launch.blocks - first_block) * launch.threads_per_block
    is_large = threads * len(code.ops) >= _PARALLEL_WORK and not code.keeps_order and not launch.cooperative
    cores = _cores() if is_large else 1
    if code.leans_on_numpy:
        size, repeats = scheduler.blocks_in_flight(launch), 1
    else:
        # Alone in its batch, a block passes barriers without NumPy.
        size = scheduler.blocks_in_flight(launch, 1 if code.has_barriers else _BATCH_THREADS)
        repeats = max(1, min(_SHARE_THREADS, threads // cores) // (size * launch.threads_per_block))

    def run_share(first: int, abandoned: Callable[[], bool] = bool) -> None:
        batches, rest = divmod(min(size * repeats, launch.blocks - first), size)
        if batches:
            _Machine(Batch(launch, first, size), code, batches - 1).run(abandoned)
        if rest:
            _Machine(Batch(launch, first + batches * size, rest), code, 0).run(abandoned)

    shares = range(first_block, launch.blocks, size * repeats)
    if cores > 1 and len(shares) > 1:
        _in_parallel(run_share, shares, cores)
    else:
        for first in shares:
            run_share(first)


def finish(batch: Batch) -> None:
    """Takes over a batch that NumPy began."""
    _Machine(batch, encoding.of(batch.launch.kernel), 0).run(abandoned=bool)


def _cores() -> int:
    setting = os.environ.get(VARIABLE)
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or not 1 <= int(setting[:9]) <= 1024:
        raise Error(f"{VARIABLE} must be a number from 1 to 1024, not {setting!r}")
    return int(setting)


def _in_parallel(run_share: Callable[[int, Callable[[], bool]], None], shares: range, cores: int) -> None:
    """A fault abandons only later shares, so the one raised is that which a single core would meet first."""
    pending, lock = iter(shares), threading.Lock()
    faults: dict[int, Exception] = {}
    interrupted = threading.Event()

    def work() -> None:
        while not faults and not interrupted.is_set():
            with lock:
                first = next(pending, None)
            if first is None:
                return
            try:
                run_share(first, lambda at=first: interrupted.is_set() or min(list(faults), default=at) < at)  # type: ignore[misc]
            except Exception as fault:
                faults[first] = fault

    with ThreadPoolExecutor(cores) as pool:
        try:
            for worker in [pool.submit(work) for _ in range(min(cores, len(shares)))]:
                worker.result()
        finally:
            interrupted.set()
    if faults:
        raise faults[min(faults)]


class _Machine:
    """A batch and `repeats` more after it, laid out for the interpreter."""

    def __init__(self, batch: Batch, code: encoding.Encoding, repeats: int) -> None:
        self.batch, self.repeats, self.first_block = batch, repeats, batch.first_block
        launch, stride, tables = batch.launch, batch.stride, code.tables
        # Rows of words: the flags, the host addresses, the spreads of no, shared and local memory, the extras.
        self.rows = np.zeros((5 + len(tables.extras), stride), np.int64)
        flags, located, self.no_spread, shared_spread, local_spread, extras = range(
            start := host.address_of(self.rows), start + 6 * stride * WORD, stride * WORD
        )
        registers = host.address_of(batch.registers.buffer)
        self.operands = tables.operands(registers, extras, stride)
        self.block_values: list[Array] = []
        block_rows = self._fill_extras(tables, extras)

        shared = self._spread(3, batch.shared, batch.places.block) if launch.shared_size else (0, 0)
        local = self._spread(4, batch.local, batch.places.number) if launch.stack_size else (0, 0)
        constants, parameters = launch.instance.constants, launch.parameter_bytes
        windows = [
            *(card.WINDOWS["shared"], launch.shared_size, shared[0], shared_spread, True),
            *(card.WINDOWS["local"], launch.stack_size, local[0], local_spread, True),
            *(card.WINDOWS["const"], constants.size, host.address_of(constants), self.no_spread, False),
            *(card.WINDOWS["param"], parameters.size, host.address_of(parameters), self.no_spread, False),
        ]
        zeroed = [registers, batch.registers.buffer.size, *shared, *local]

        # The state comes first, then the lists that it points to, then room for regions and for idle accesses.
        self.words = np.zeros(
            len(State) + len(zeroed) + len(block_rows) + (_MAX_REGIONS + 1) * len(Region), np.int64
        )
        self.address = host.address_of(self.words)
        self.regions = len(State) + len(zeroed) + len(block_rows)
        state = {
            State.OPS: tables.steps_address,
            State.OPERANDS: host.address_of(self.operands),
            State.ENTRY: launch.kernel.routine.entry.pc,
            State.SIZE: batch.size,
            State.STRIDE: stride,
            State.THREADS_PER_BLOCK: launch.threads_per_block,
            State.PC: host.address_of(batch.pc),
            State.GROUP: flags,
            State.GUARDED: flags + stride,
            State.LOCATED: located,
            State.NOWHERE: self.address + (self.regions + _MAX_REGIONS * len(Region)) * WORD,
            State.REGIONS: self.address + self.regions * WORD,
            State.REGION_COUNT: len(WINDOWED),
            State.MISSED: 0,
            State.LOOP_BUDGET: batch.loop_budget,
            State.POLLED: batch.polled,
            State.REPEATS: repeats,
            State.ZEROED: self.address + len(State) * WORD,
            State.BLOCK_ROWS: self.address + (len(State) + len(zeroed)) * WORD,
            State.BLOCK_ROW_COUNT: len(block_rows) // 2,
        }
        self.words[: self.regions + len(windows)] = [*state.values(), *zeroed, *block_rows, *windows]
        self.may_free = code.calls_driver

    def run(self, abandoned: Callable[[], bool]) -> None:
        batch, words, interpret = self.batch, self.words, interpreter.entry_point()
        while (outcome := interpret(self.address)) != Outcome.DONE and not abandoned():
            if outcome == Outcome.MISS and self._learn(int(words[State.MISSED]) % (1 << 64)):
                continue
            batch.first_block = self.first_block + (self.repeats - int(words[State.REPEATS])) * batch.blocks
            if outcome == Outcome.PAUSE:
                scheduler.check_time(batch)
            else:
                batch.loop_budget, batch.polled = int(words[State.LOOP_BUDGET]), bool(words[State.POLLED])
                scheduler.advance(batch, steps=1)
                words[State.LOOP_BUDGET], words[State.POLLED] = batch.loop_budget, batch.polled
                if self.may_free:
                    words[State.REGION_COUNT] = len(WINDOWED)

    def _fill_extras(self, tables: encoding.Tables, address: int) -> list[int]:
        """Returns, for each row that changes with the block, its address and that of its coming values."""
        batch, launch = self.batch, self.batch.launch
        block_rows = []
        for extra, index in tables.extras.items():
            row = self.rows[5 + index].view(UNSIGNED[encoding.extra_width(extra)])[: batch.size]
            if not isinstance(extra, Special):
                row[:] = launch.address_of(extra) if extra else 0
                continue
            special = SPECIAL_REGISTERS[extra.name]
            row[:] = special.read(
                Position(launch, batch.places.block + batch.first_block, batch.places.thread), extra.axis
            )
            if special.per_block and self.repeats:
                blocks = np.arange(batch.blocks, (self.repeats + 1) * batch.blocks) + batch.first_block
                values = special.read(Position(launch, blocks, batch.places.thread[:1]), extra.axis)
                self.block_values.append(np.broadcast_to(values, len(blocks)).copy())
                block_rows += [address + index * batch.stride * WORD, host.address_of(self.block_values[-1])]
        return block_rows

    def _spread(self, row: int, memory: Array, owners: Array) -> tuple[int, int]:
        """Notes where each thread's part of this memory starts. Returns the whole's address and size."""
        self.rows[row, : self.batch.size] = owners * memory.shape[1]
        return host.address_of(memory), memory.size

    def _learn(self, address: int) -> bool:
        """Tells native code of the region that holds this address, if there is one."""
        region = self.batch.launch.instance.device.memory.region_at(address)
        if region is None:
            return False
        count = int(self.words[State.REGION_COUNT])
        count = count if count < _MAX_REGIONS else len(WINDOWED)
        at = self.regions + count * len(Region)
        self.words[at : at + len(Region)] = (
            region.start,
            region.size,
            region.host,
            self.no_spread,
            region.writable,
        )
        self.words[State.REGION_COUNT] = count + 1
        return True
