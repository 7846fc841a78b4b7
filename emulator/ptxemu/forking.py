"""What keeps a child process from waiting for a lock that another thread held when it was forked."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any, TypeVar

Value = TypeVar("Value")


class ProcessLock:
    """Gives a re-entrant lock of this process's own."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())


def lock_that_forks_wait_for() -> threading.Lock:
    """For short work that a child must not find half done."""
    lock = threading.Lock()
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class cached_property(functools.cached_property[Value]):
    """Without the lock that it holds before Python 3.12."""

    def __get__(self, instance: Any, owner: type | None = None) -> Value:  # type: ignore[override]
        return instance.__dict__.setdefault(self.attrname, self.func(instance))
