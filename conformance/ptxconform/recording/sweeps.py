"""Records the digests of a sweep."""

from functools import partial
from typing import Any

import numpy as np

from ptxconform.judging.judge import Run
from ptxconform.sweep import recorded
from ptxconform.sweep.inputs import RUN
from ptxconform.sweep.kernel import Sweep, total
from ptxconform.targets.base import LaunchError
from ptxconform.targets.isolated import IsolatedTarget

_LAUNCHES = 2


def record_sweep(sweep: Sweep, target: IsolatedTarget) -> dict[str, Any]:
    """The form's entry in the attachment, or under `failure` why it has none.

    One launch takes every input. Its output is up to 128 MiB, so the target's own process adds it up.
    """
    try:
        return target.beside(partial(_measure, sweep), _LAUNCHES)
    except LaunchError as error:
        return {"failure": str(error)}


def _measure(sweep: Sweep, run: Run) -> dict[str, Any]:
    first, second = (sweep.digests(run, range(sweep.inputs.count)) for _ in range(_LAUNCHES))
    if len(differing := np.flatnonzero((first != second).any(axis=1))):
        return {"failure": f"two launches gave different digests of the inputs from {differing[0] * RUN:#x}"}
    runs = {chunk: first[chunk.start // RUN : -(-chunk.stop // RUN)] for chunk in sweep.chunks()}
    return recorded.entry(sweep, {chunk: total(digests) for chunk, digests in runs.items()})
