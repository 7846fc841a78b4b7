"""The text that a shim runs first, in a process that may not have ptxemu installed.

It must be readable by any Python 3, in order to say that one is too old.
"""

import sys
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder


class Lender:
    """Finds a few packages in the environment that built the shim, and leaves the rest of it out of sight."""

    def __init__(self, homes: "dict[str, str]") -> None:
        self.homes = homes

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        return PathFinder.find_spec(name, [self.homes[name]]) if name in self.homes else None


def connect(module: str, homes: "dict[str, str]", extension_suffix: str) -> object:
    """The function that the shim calls, or None after saying why there is none."""
    sys.meta_path.insert(0, Lender({"ptxemu": homes.pop("ptxemu")}))  # type: ignore[arg-type]
    if extension_suffix in EXTENSION_SUFFIXES:  # compiled packages suit one version of Python
        sys.meta_path.append(Lender(homes))  # type: ignore[arg-type]
    try:
        if sys.hexversion < 0x030B0000:
            raise ImportError("it needs Python 3.11 or later")
        if int(import_module("numpy").__version__.split(".")[0]) < 2:
            raise ImportError("it needs NumPy 2 or later")
        return import_module(module).entry
    except ImportError as error:
        advice = "Install ptxconform there, and take the library from its `ptxemu library`"
        print("ptxemu: cannot run in " + sys.executable + ":", str(error) + ".", advice, file=sys.stderr)
        return None
