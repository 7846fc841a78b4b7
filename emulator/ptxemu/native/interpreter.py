"""The scheduler of `machine/scheduler.py` in native code, for the steps that need no NumPy."""

import ctypes
from collections.abc import Callable
from functools import cache

from ptxemu.machine.batch import EXITED, LOOP_BUDGET, POLLING_COST, VECTOR, YIELDED
from ptxemu.native import compiler
from ptxemu.native.code import Code, Variable
from ptxemu.native.records import ALL_FLAGS, OPERAND_WORDS, WORD, Action, Outcome, Record, State, Step
from ptxemu.numeric.lanes import Lanes, select

_FUEL = 1 << 25
"""Thread-instructions between pauses: some tens of milliseconds."""
_PC_BYTES = 4


@cache
def entry_point() -> Callable[[int], int]:
    """Takes the address of a `State` and returns an `Outcome`. Other Python threads run meanwhile."""
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(compiler.address_of(_Interpreter().code.text()))


class _Interpreter:
    def __init__(self) -> None:
        code = self.code = Code(1)
        state = self.state = Record(code, code.parameters[0])
        self.counters, self.group, self.stride = state[State.PC], state[State.GROUP], state[State.STRIDE]
        self.fuel = Variable(code, code.constant(_FUEL))
        self.regroup = code.label()
        with code.when(self.fuel.get().less(0, signed=True)):
            code.give(Outcome.PAUSE)
        self.fuel.set(self.fuel.get() - self.stride)
        lowest = self.lowest_counter()
        with code.when(lowest >= EXITED):
            self.start_next_batch()
        with code.when(lowest >= YIELDED):
            code.give(Outcome.STEP)
        self.form_group(lowest)
        self.run_group(lowest.to(64))

    def counters_at(self, at: Lanes) -> Lanes:
        return self.code.load(32, self.counters + at * _PC_BYTES, is_vector=True)

    def lowest_counter(self) -> Lanes:
        lowest = Variable(self.code, self.code.constant(EXITED, 32, is_vector=True))
        with self.code.loop(0, self.stride, VECTOR) as at:
            lowest.set(lowest.get().minimum(self.counters_at(at)))
        return self.code.reduce("umin", lowest.get())

    def form_group(self, lowest: Lanes) -> None:
        """Flags the threads at the lowest counter. Finds their span, and the next counter at which others stand."""
        code = self.code
        wanted = code.splat(lowest)
        others = Variable(code, wanted.constant(EXITED))
        low, high = Variable(code, self.stride), Variable(code, code.constant(0))
        whole = Variable(code, code.constant(0))
        with code.loop(0, self.stride, VECTOR) as at:
            counters = self.counters_at(at)
            here = counters == wanted
            code.store(self.group + at, here.to(8))
            others.set(others.get().minimum(select(here, EXITED, counters)))
            with code.when(code.reduce("or", here)):
                low.set(low.get().minimum(at))
                high.set(at + VECTOR)
                whole.set(whole.get() + select(code.reduce("and", here), VECTOR, 0, 64))
        self.dense = whole.get() == high.get() - low.get()
        self.low, self.high, self.others = low.get(), high.get(), code.reduce("umin", others.get()).to(64)

    def run_group(self, first: Lanes) -> None:
        code, state = self.code, self.state
        ops, all_operands = state[State.OPS], state[State.OPERANDS]
        counter, limit = Variable(code, first), self.others.minimum(YIELDED)
        next_step = code.label()
        pc = counter.get()
        with code.when((pc >= limit) | self.fuel.get().less(0, signed=True)):
            self.move(self.group, pc)
            code.jump(self.regroup)
        self.fuel.set(self.fuel.get() - (self.high - self.low))
        counter.set(pc + 1)
        step = Record(code, ops + pc * (len(Step) * WORD))
        state[State.POLLED] = state[State.POLLED] | step[Step.COMMUNICATES]
        operands = all_operands + step[Step.FIRST_OPERAND] * (OPERAND_WORDS * WORD)
        flags, passed, held = self.apply_guard(step[Step.GUARD], operands)
        with code.when(~passed):
            code.jump(next_step)

        action, outcome = step[Step.ACTION], Variable(code, code.constant(Outcome.STEP))
        with code.when(action == Action.HANDLE):
            operands += select(step[Step.GUARD] == 0, 0, OPERAND_WORDS * WORD, 64)
            span = self.low, self.high, (self.dense & ~held).to(64)
            outcome.set(code.call(step[Step.TARGET], state.address, operands, flags, *span))
            with code.when(outcome.get() == Outcome.DONE):
                code.jump(next_step)
        with code.when(action == Action.BRANCH):
            target = self.pay_for_branch(pc, step[Step.TARGET])
            with code.when(~held):
                counter.set(target)
                code.jump(next_step)
            self.move(self.group, pc + 1)
            self.move(flags, target)
            code.jump(self.regroup)
        with code.when((action == Action.CONVERGE) & ~held & (self.others >= EXITED)):
            code.jump(next_step)
        self.move(self.group, pc)
        code.give(outcome.get())

    def apply_guard(self, guard: Lanes, operand: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        """The flags of the threads that execute the step, whether any does, and whether any of the group does not."""
        code = self.code
        flags = Variable(code, self.group)
        passed, held = Variable(code, code.constant(1)), Variable(code, code.constant(0))
        with code.when(guard != 0):
            predicate, guarded = code.load(64, operand), self.state[State.GUARDED]
            flags.set(guarded)
            passed.set(0)
            with code.loop(self.low, self.high, VECTOR) as at:
                group = code.load(64, self.group + at)
                through = group & (code.load(64, predicate + at) ^ ((guard - 1) * ALL_FLAGS))
                code.store(guarded + at, through)
                passed.set(passed.get() | through)
                held.set(held.get() | (group ^ through))
        return flags.get(), passed.get() != 0, held.get() != 0

    def pay_for_branch(self, pc: Lanes, target: Lanes) -> Lanes:
        """The target, marked YIELDED if a backward branch spends the budget."""
        state, backward = self.state, target <= pc
        budget = state[State.LOOP_BUDGET] - select(state[State.POLLED] != 0, POLLING_COST, 1, 64)
        spent = budget.less(1, signed=True)
        with self.code.when(backward):
            state[State.LOOP_BUDGET] = select(spent, LOOP_BUDGET, budget)
            state[State.POLLED] = 0
        return select(backward & spent, target | YIELDED, target)

    def move(self, flags: Lanes, pc: Lanes) -> None:
        code = self.code
        destination = code.splat(pc.to(32))
        with code.loop(self.low, self.high, VECTOR) as at:
            chosen = code.load(8, flags + at, is_vector=True) != 0
            code.store(self.counters + at * _PC_BYTES, select(chosen, destination, self.counters_at(at)))

    def start_next_batch(self) -> None:
        code, state = self.code, self.state
        with code.when(state[State.REPEATS] == 0):
            code.give(Outcome.DONE)
        state[State.REPEATS] = state[State.REPEATS] - 1
        state[State.LOOP_BUDGET], state[State.POLLED] = LOOP_BUDGET, 0
        zeroed = Record(code, state[State.ZEROED])
        for word in (0, 2, 4):
            code.clear(zeroed[word], zeroed[word + 1])
        self.fill(self.counters, state[State.SIZE], state[State.ENTRY].to(32))
        per_block = state[State.THREADS_PER_BLOCK]
        with code.loop(0, state[State.BLOCK_ROW_COUNT]) as index:
            pair = Record(code, state[State.BLOCK_ROWS] + index * (2 * WORD))
            with code.loop(0, state[State.SIZE] // per_block) as block:
                self.fill(pair[0] + block * per_block * 4, per_block, code.load(32, pair[1]))
                pair[1] = pair[1] + 4
        code.jump(self.regroup)

    def fill(self, row: Lanes, count: Lanes, word: Lanes) -> None:
        whole_vectors, words = count & -VECTOR, self.code.splat(word)
        with self.code.loop(0, whole_vectors, VECTOR) as at:
            self.code.store(row + at * 4, words)
        with self.code.loop(whole_vectors, count) as at:
            self.code.store(row + at * 4, word)
