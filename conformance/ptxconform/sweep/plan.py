"""Decides which chunks of each form are run, and what they are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ptxconform.errors import SuiteError
from ptxconform.packs.sources import open_sources
from ptxconform.running.runner import Settings
from ptxconform.sweep.kernel import DEFAULT_SAMPLES, Sweep, sweep_of
from ptxconform.sweep.recorded import Recorded, Shelf
from ptxconform.targets.retarget import lack

ORACLE_INPUTS = 1 << 20
"""The oracle takes tens of microseconds a value, so it is the reference for short sweeps only."""
DEFAULT_LIMIT = 1 << 14
_ORACLE_CHUNK = 1 << 14


@dataclass(frozen=True)
class Scope:
    inputs: range | None = None
    samples: int = DEFAULT_SAMPLES
    seed: int = 0
    limit: int = DEFAULT_LIMIT
    """The differing results of one chunk that are held against the manual."""


@dataclass(frozen=True)
class Plan:
    """Without a second target or a recording, the oracle answers."""

    sweep: Sweep
    chunks: list[range] = field(default_factory=list)
    recorded: Recorded | None = None
    obstacle: str = ""
    """Why nothing can be run, if that is so."""


def parse_range(text: str) -> range:
    try:
        start, stop = text.split(":")
        inputs = range(int(start or "0", 0), int(stop, 0) if stop else 1 << 32)
    except ValueError:
        raise SuiteError(f"{text!r} is not a range of inputs; write it as 0x3c000000:0x3d000000") from None
    if not 0 <= inputs.start < inputs.stop <= 1 << 32:
        raise SuiteError(f"the range {text} must hold an input and lie within 0:0x100000000")
    return inputs


def plans(forms: Sequence[str], settings: Settings, scope: Scope) -> list[Plan]:
    sweeps = [sweep for form in forms if (sweep := sweep_of(form, scope.samples, scope.seed))]
    if not sweeps:
        raise SuiteError(
            f"a form can be swept only if its result depends on its operands alone; try `ptxconform run {forms[0]}`"
        )
    if settings.against and settings.vectors:
        raise SuiteError("a sweep is compared with --against or with --vectors, not with both")
    shelf = None if settings.against else Shelf(open_sources(settings.vectors))
    found = [_plan(sweep, settings, scope, shelf) for sweep in sweeps]
    if all(plan.obstacle for plan in found):
        raise SuiteError(f"cannot sweep {found[0].sweep.row.form}: {found[0].obstacle}")
    return found


def _plan(sweep: Sweep, settings: Settings, scope: Scope, shelf: Shelf | None) -> Plan:
    architecture = settings.retarget_architecture
    if architecture and (lacking := lack(sweep.ptx, architecture, sweep.row.form)):
        return Plan(sweep, obstacle=f"it {lacking}")
    chunks = sweep.chunks(scope.inputs)
    if not chunks:
        return Plan(sweep, obstacle=f"its inputs end at {sweep.inputs.count:#x}, before the range")
    if shelf is None:
        return Plan(sweep, chunks)
    if recorded := shelf.find(sweep):
        held = [
            each for each in recorded.digests if each.start < chunks[-1].stop and each.stop > chunks[0].start
        ]
        if held:
            return Plan(sweep, held, recorded)
    if sum(map(len, chunks)) <= ORACLE_INPUTS:
        return Plan(
            sweep, [each[at:][:_ORACLE_CHUNK] for each in chunks for at in range(0, len(each), _ORACLE_CHUNK)]
        )
    reason = (
        "its recorded sweep used other inputs or another kernel"
        if shelf.holds(sweep.row.form)
        else "no pack holds a recorded sweep of it"
    )
    return Plan(
        sweep,
        obstacle=f"{reason}. Name a second target with --against, record a GPU with `record --sweep`, or let "
        f"the oracle answer {ORACLE_INPUTS:,} inputs at most, with {'--range' if sweep.complete else '--samples'}",
    )
