"""Records the digests of a sweep."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from ptxconform.judging.judge import Run
from ptxconform.recording.card import Card
from ptxconform.sweep import recorded
from ptxconform.sweep.kernel import Digests, Sweep, total
from ptxconform.targets.base import LaunchError


def record_sweep(card: Card, sweep: Sweep, check_time: Callable[[], None]) -> dict[str, Any]:
    """The form's entry in the attachment, or under `failure` why it has none."""
    failures: list[str] = []

    def measure(chunk: range, run: Run) -> Digests | None:
        check_time()
        if failures:
            return None
        try:
            first, second = (sweep.digests(run, chunk) for _ in range(2))
        except LaunchError as error:
            failures.append(str(error))
            return None
        if not np.array_equal(first, second):
            failures.append(f"two launches gave different digests of the inputs from {chunk.start:#x}")
        return total(first)

    chunks = sweep.chunks()
    with closing(card.each(measure, chunks)) as measured:
        digests = {chunk: each for chunk, each in zip(chunks, measured, strict=True) if each is not None}
    return {"failure": failures[0]} if failures else recorded.entry(sweep, digests)
