"""trap, brkpt, nanosleep and pmevent change no value. The output of a launch that traps is not read."""

from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.scenarios import Columns, unchanged


@answers("misc")
def misc(probe: Probe) -> Columns:
    return unchanged(probe)
