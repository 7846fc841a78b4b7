"""Settings that make Python's CUDA tools keep the PTX in the cubins that they build.

Triton keeps it unless it is told not to.
"""

import os
from pathlib import Path

_STARTUP = Path(__file__).with_name("startup")  # its sitecustomize.py serves cuda.core and numba-cuda


def environment() -> dict[str, str]:
    """The variables to add to this process's environment. Each keeps what the user has put in it."""
    return dict(
        [
            _starting_with("PYCUDA_DEFAULT_NVCC_FLAGS", "-lineinfo", " "),
            _starting_with("PYTHONPATH", str(_STARTUP), os.pathsep),
        ]
    )


def _starting_with(variable: str, item: str, separator: str) -> tuple[str, str]:
    given = os.environ.get(variable)
    others = [other for other in given.split(separator) if other != item] if given else []
    return variable, separator.join([item, *others])
