"""The environment that `ptxemu exec` gives a command."""

import os
from pathlib import Path

from ptxemu.dropin import build, tools
from ptxemu.errors import Error

# The static runtime cannot be replaced. With line information a cubin keeps its PTX, even under -arch=native.
_NVCC_FLAGS = f'-cudart shared -lineinfo -L"{Path(__file__).with_name("linker")}"'


def for_programs() -> dict[str, str]:
    """This process's environment, changed so that a child is built for the stand-ins and finds them first."""
    from ptxemu.dropin import runtime
    from ptxemu.dropin.gpu import setup

    setup.from_environment()  # a mistake in it is reported now, and not from inside the program
    libraries = [build.libcuda(), *map(build.libcudart, sorted(runtime.MAJORS, reverse=True))]
    folders = ":".join(map(_folder_of, libraries))
    given = os.environ.get
    changes = {
        "LD_LIBRARY_PATH": _joined(":", folders, given("LD_LIBRARY_PATH")),
        # The linker looks here last, for a toolkit such as PyPI's that has no libcuda.so or libcudart.so.
        "LIBRARY_PATH": _joined(":", given("LIBRARY_PATH"), folders),
        "NVCC_APPEND_FLAGS": _joined(" ", given("NVCC_APPEND_FLAGS"), _NVCC_FLAGS),
    }
    return os.environ | tools.environment() | changes


def _folder_of(library: Path) -> str:
    folder = str(library.parent)
    if set(folder) & set(":;"):
        raise Error(f"LD_LIBRARY_PATH cannot hold {folder}: set PTXEMU_CACHE to a path without : or ;")
    return folder


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
