"""Targets that copy their input to their output, and misbehave on certain mnemonics."""

import os
import subprocess
import time
from pathlib import Path


def copy(ptx, input, output, *parameters, grid, block, shared):
    if "brev.b32" in ptx:
        raise NotImplementedError("brev \x1b[2J [bold]")
    if "clz.b32" in ptx:
        raise RuntimeError("illegal address")
    if "popc.b32" in ptx:
        raise AttributeError("a bug")
    if "nanosleep" in ptx:
        child = subprocess.Popen(["sleep", "600"])
        Path(os.environ["TOY_PROCESSES"]).write_text(f"{os.getppid()} {os.getpid()} {child.pid}\n")
        time.sleep(600)
    if "ld.global.b16" not in ptx:
        output[: len(input)] = input


def flip_not(ptx, input, output, **launch):
    output[: len(input)] = ~input if "not.b32" in ptx else input
