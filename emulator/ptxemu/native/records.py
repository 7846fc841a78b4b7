"""The records that Python and native code share. Every field is a 64-bit word."""

from enum import IntEnum, auto

from ptxemu.machine.batch import VECTOR
from ptxemu.native.code import Code
from ptxemu.numeric.lanes import Lanes

WORD = 8
ALL_FLAGS = int.from_bytes(b"\1" * VECTOR)
"""A flag is a byte, so those of a vector of threads are one integer."""


class _Fields(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class State(_Fields):
    """One batch, as the interpreter sees it. A row has a value for each of STRIDE threads."""

    OPS = auto()
    OPERANDS = auto()
    ENTRY = auto()
    SIZE = auto()
    STRIDE = auto()
    THREADS_PER_BLOCK = auto()
    PC = auto()
    GROUP = auto()
    """A row of flags: the threads that run together."""
    GUARDED = auto()
    """Those of them that the guard lets through."""
    REGIONS = auto()
    REGION_COUNT = auto()
    MISSED = auto()
    """The address that was in no known region."""
    LOOP_BUDGET = auto()
    POLLED = auto()
    REPEATS = auto()
    """How many more batches of this size follow."""
    ZEROED = auto()
    """Three pairs of address and size, cleared for each of them."""
    BLOCK_ROWS = auto()
    """Pairs of a row and the values, block after block, that it is filled from."""
    BLOCK_ROW_COUNT = auto()


class Step(_Fields):
    """One op. They are indexed by program counter."""

    ACTION = auto()
    TARGET = auto()
    """A handler's address, or a branch's program counter."""
    FIRST_OPERAND = auto()
    """A guard comes first. Each operand is its row's address, and an offset or a constant."""
    GUARD = auto()
    """0 for none, 1 for `@p`, 2 for `@!p`."""
    COMMUNICATES = auto()


def step_words(
    *, action: int, target: int, first_operand: int, guard: int, communicates: bool
) -> tuple[int, ...]:
    return action, target, first_operand, guard, communicates


OPERAND_WORDS = 2


class Action(_Fields):
    HAND_BACK = auto()
    HANDLE = auto()
    BRANCH = auto()
    CONVERGE = auto()
    """A barrier that is passed freely if all live threads come to it together."""


class Region(_Fields):
    """A range of generic addresses. The first are the windows, in the order of WINDOWED."""

    START = auto()
    SIZE = auto()
    HOST = auto()
    SPREAD = auto()
    """A row to add to HOST, where each block or thread has memory of its own."""
    WRITABLE = auto()


def region_words(*, start: int, size: int, host: int, spread: int, writable: bool) -> tuple[int, ...]:
    return start, size, host, spread, writable


WINDOWED = ("shared", "local", "const", "param")


class Outcome(_Fields):
    DONE = auto()
    STEP = auto()
    """NumPy must take the next step."""
    MISS = auto()
    PAUSE = auto()
    """Lets Python see a signal or the time."""


class Record:
    """Native code's view of a record."""

    def __init__(self, code: Code, address: Lanes) -> None:
        self.code, self.address = code, address

    def __getitem__(self, field: int) -> Lanes:
        return self.code.load(64, self.address + field * WORD)

    def __setitem__(self, field: int, value: Lanes | int) -> None:
        self.code.store(self.address + field * WORD, self.address.like(value))
