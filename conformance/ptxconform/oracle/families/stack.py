"""The stack: allocations are aligned, lie apart and grow downward, and a restore undoes them."""

from ptxconform.model.probe import Probe
from ptxconform.oracle import answers
from ptxconform.oracle.tools.scenarios import Columns, unchanged


@answers("stack")
def stack(probe: Probe) -> Columns:
    rows = probe.inputs.rows
    return {**unchanged(probe), "misalignment": [0] * rows, "grew_down": [1] * rows, "restored": [1] * rows}
