"""Runs one program on a target and on what it is compared with."""

from dataclasses import dataclass

from ptxconform.fuzz.program import Program
from ptxconform.fuzz.tracing import settled
from ptxconform.model.results import Verdict
from ptxconform.model.table import Table
from ptxconform.running.pair import Pair
from ptxconform.targets.base import HangError, LaunchError, NotTestableError, UnsupportedError
from ptxconform.targets.guards import strayed, unless_strayed

DIFFERENCES = (Verdict.WRONG, Verdict.CRASHED, Verdict.TIMED_OUT)


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    program: Program
    """Without the rows that have several legal results."""
    computed: Table
    """By the oracle."""
    expected: Table
    """From the second target, or else the oracle."""
    actual: Table | None = None
    message: str = ""


def attempt(pair: Pair, program: Program) -> Trial | None:
    """None if no row of the program has one legal result."""
    if (found := settled(program)) is None:
        return None
    program, computed = found
    # As for a case, the output starts as zeros, so that a replay is the very same launch.
    launch, expected = program.probe.launch(bytes(len(computed.data))), computed
    try:
        if pair.reference:
            expected = Table(computed.layout, unless_strayed(pair.reference.target.run(launch)))
    except LaunchError as error:
        return Trial(Verdict.NOT_TESTABLE, program, computed, computed, message=str(error))
    try:
        output = pair.run(launch)
    except (UnsupportedError, NotTestableError) as error:
        return Trial(Verdict.UNSUPPORTED, program, computed, expected, message=str(error))
    except LaunchError as error:
        verdict = Verdict.TIMED_OUT if isinstance(error, HangError) else Verdict.CRASHED
        return Trial(verdict, program, computed, expected, message=str(error))
    actual, stray = Table(computed.layout, output), strayed(output)
    verdict = Verdict.EXACT if actual == expected and not stray else Verdict.WRONG
    return Trial(verdict, program, computed, expected, actual, stray)
