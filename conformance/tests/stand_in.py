"""Runs commands with ptxemu's stand-in as the CUDA driver, under the real cuda-bindings."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

_OUTSIDE = ("CUDA_VISIBLE_DEVICES", "PTXEMU_DEVICES", "PTXCONFORM_ARCH", "PTXCONFORM_VECTORS")


@cache
def library():
    if not shutil.which("cc"):
        pytest.skip("the stand-in driver needs a C compiler")
    command = [sys.executable, "-c", "from ptxemu.cli import main; main()", "library", "cuda"]
    return Path(subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip())


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if name not in _OUTSIDE}
    return inherited | {"LD_LIBRARY_PATH": str(library().parent), "OPENBLAS_NUM_THREADS": "1"} | variables


def python(*arguments, **variables):
    """The exit status, and all that was printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment(**variables), capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout + done.stderr


def ptxconform(*arguments, **variables):
    return python("-m", "ptxconform", *arguments, **variables)
