"""Which accesses by the threads of a block happen before which: vector clocks."""

from collections.abc import Hashable

import numpy as np

from ptxemu import card
from ptxemu.machine.batch import EXITED, Batch
from ptxemu.machine.threads import Threads
from ptxemu.numeric.arrays import Array


class Clocks:
    """A thread's time moves on whenever it tells another of its past. Time 0 is before everything."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.width = batch, batch.launch.threads_per_block
        self.known = np.zeros((batch.size, self.width), np.int32)
        """For each thread, the latest time of every thread of its block that happens before it."""
        self._tick(batch.places.number)
        self._fenced = np.zeros(self.known.shape, np.int32)
        """What each thread knew at its last fence."""
        self._has_fenced = np.zeros(batch.size, bool)
        self._released: dict[Hashable, Array] = {}
        """What has been told to each barrier, and to each address that serves as a flag."""

    def now(self, numbers: Array) -> Array:
        return self.known[numbers, numbers % self.width]

    def has_seen(self, numbers: Array, threads: Array, times: Array) -> Array:
        """Whether each of `numbers` comes after that time of that thread of its block."""
        return self.known[numbers, threads] >= times

    def arrive(self, barrier: tuple[int, int], numbers: Array) -> None:
        self._tell(barrier, self.known[numbers])
        self._tick(numbers)

    def leave(self, barrier: tuple[int, int], numbers: Array) -> None:
        """To exit is to arrive at every barrier."""
        block = slice(barrier[0] * self.width, (barrier[0] + 1) * self.width)
        self._tell(barrier, self.known[block][self.batch.pc[block] >= EXITED])
        self.known[numbers] = np.maximum(self.known[numbers], self._released.pop(barrier))

    def meet(self, numbers: Array, masks: Array) -> None:
        """Each of these threads meets the lanes of its warp that its mask names."""
        firsts = numbers - self.batch.places.lane[numbers]
        for mask in np.unique(masks).tolist():
            warps = np.unique(firsts[masks == mask])[:, None]
            lanes = np.flatnonzero(mask >> np.arange(card.WARP_SIZE) & 1)
            if len(lanes):  # those past the end of a partial warp are replaced by one that is there
                present = np.searchsorted(lanes, self.width - warps % self.width)
                members = (warps + lanes[np.minimum(np.arange(len(lanes)), present - 1)])[present[:, 0] > 0]
                self.known[members] = self.known[members].max(axis=1, keepdims=True)
        self._tick(numbers)

    def fence(self, numbers: Array) -> None:
        self._fenced[numbers], self._has_fenced[numbers] = self.known[numbers], True
        self._tick(numbers)

    def release(self, threads: Threads, space: str, addresses: Array) -> None:
        """A strong write passes on all that came before the writer's last fence."""
        fenced = self._has_fenced[threads.index]
        for flag, numbers in self._by_flag(threads.number[fenced], space, addresses[fenced]):
            self._tell(flag, self._fenced[numbers])

    def acquire(self, threads: Threads, space: str, addresses: Array) -> None:
        for flag, numbers in self._by_flag(threads.number, space, addresses) if self._released else ():
            if flag in self._released:
                self.known[numbers] = np.maximum(self.known[numbers], self._released[flag])

    def take_turns(self, threads: Threads, space: str, addresses: Array) -> None:
        """The atomics of one instruction run in thread order, so each acquires what those before it release."""
        if self._has_fenced[threads.index].any():
            for _, numbers in self._by_flag(threads.number, space, addresses):
                later, told = numbers[1:], np.maximum.accumulate(self._fenced[numbers[:-1]])
                self.known[later] = np.maximum(self.known[later], told)

    def _by_flag(self, numbers: Array, space: str, addresses: Array) -> list[tuple[Hashable, list[int]]]:
        flags: dict[Hashable, list[int]] = {}
        for number, address in zip(numbers.tolist(), addresses.tolist(), strict=True):
            flags.setdefault((number // self.width, space, address), []).append(number)
        return list(flags.items())

    def _tell(self, listener: Hashable, rows: Array) -> None:
        self._released[listener] = np.maximum(self._released.get(listener, 0), rows.max(axis=0, initial=0))

    def _tick(self, numbers: Array) -> None:
        self.known[numbers, numbers % self.width] += 1
