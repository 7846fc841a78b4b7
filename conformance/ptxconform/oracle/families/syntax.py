"""Every syntax check adds a number to its input. Where the thing under test has a value, it is that number."""

from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.scenarios import WORD, Columns, column


@answers("syntax")
def syntax(probe: Probe) -> Columns:
    addend = int(probe.scenario.removeprefix("plus "))
    return {"d": [(a + addend) & WORD for a in column(probe, "a")]}
