"""Python runs this as it starts under `ptxemu exec`. It turns on line information in cuda.core's compilers.

A cubin then keeps its PTX. cuda.core has no setting for that, and neither has numba-cuda, which links through it.
This file is read by every Python that the command starts, so it uses nothing of ptxemu.
"""

import sys
from copy import copy
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any


class CudaCoreFinder:
    """Finds cuda.core where Python would, and changes its compilers once it has been imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "cuda.core" else None
        if spec is None or spec.origin is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module: Any) -> None:
            execute(module)
            add_line_information(module)

        spec.loader.exec_module = execute_and_change
        return spec


def add_line_information(core: Any) -> None:
    """The classes are compiled and cannot be changed, so subclasses take their place."""
    if not hasattr(core, "Program"):
        return  # before 0.5, they are in cuda.core.experimental

    class Program(core.Program):  # type: ignore[misc]
        def __init__(self, code: Any, code_type: str, options: Any = None) -> None:
            if code_type.lower() != "nvvm":  # which has no such option, and gives no cubin
                options = with_lines(options, core.ProgramOptions)
            super().__init__(code, code_type, options)

    class Linker(core.Linker):  # type: ignore[misc]
        def __init__(self, *inputs: Any, options: Any = None) -> None:
            super().__init__(*inputs, options=with_lines(options, core.LinkerOptions))

    core.Program, core.Linker = Program, Linker


def with_lines(given: Any, kind: type) -> Any:
    options = kind(**(given or {})) if isinstance(given, (dict, type(None))) else copy(given)
    options.lineinfo = options.lineinfo or not options.debug  # a debug build keeps its PTX too
    return options


def run_the_hidden_one() -> None:
    """Python imports only the first sitecustomize on its path, and the user may have one."""
    here = Path(__file__).resolve().parent
    after = max(index for index, folder in enumerate(sys.path) if Path(folder).resolve() == here) + 1
    spec = PathFinder.find_spec(__name__, sys.path[after:])
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, CudaCoreFinder())
    run_the_hidden_one()
