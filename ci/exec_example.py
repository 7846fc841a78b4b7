"""An exec: target. Try it with: ptxconform run min.f32 --target 'exec:python ci/exec_example.py'"""

import sys
from pathlib import Path

import numpy as np

import ptxemu

REFUSED, FAULTED = 20, 21

folder = Path(sys.argv[1])
lines = [line.split() for line in (folder / "launch.txt").read_text().splitlines()]
launch = {key: [int(word) for word in words] for key, *words in lines if key != "parameter"}
parameters = [bytes.fromhex(words[0]) for key, *words in lines if key == "parameter"]
if launch["protocol"] != [1]:
    sys.exit("this program knows only protocol 1")

# Mapping the files aligns them, and writes them back. Each buffer starts after its guard.
(guard,), (shared,) = launch["guard"], launch["shared"]
buffers = [np.memmap(folder / name, np.uint8)[guard:] for name in ("input.bin", "output.bin")]
try:
    ptx = (folder / "module.ptx").read_bytes()
    ptxemu.launch(ptx, *buffers, *parameters, grid=launch["grid"], block=launch["block"], shared=shared)
except (ptxemu.Refused, ptxemu.Fault) as error:
    print(error)
    sys.exit(REFUSED if isinstance(error, ptxemu.Refused) else FAULTED)
