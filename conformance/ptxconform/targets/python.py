"""A Python function as a target. It is called as `ptxemu.launch` is."""

import importlib
import operator
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ptxconform.errors import SuiteError
from ptxconform.model.identity import Identity
from ptxconform.model.probe import Launch
from ptxconform.targets import host
from ptxconform.targets.base import CrashError, FaultError, LaunchError, NotTestableError, UnsupportedError


class PythonTarget:
    def __init__(self, name: str, module: ModuleType, function: Callable[..., object]) -> None:
        self._name, self._module, self._function = name, module, function

    def identity(self) -> Identity:
        """The digest covers the source of the whole top-level package."""
        top = sys.modules[self._module.__name__.partition(".")[0]]
        if hasattr(top, "__path__"):
            files = sorted(file for folder in top.__path__ for file in Path(folder).rglob("*.py"))
        else:
            files = [Path(top.__file__)] if getattr(top, "__file__", None) and top.__file__ else []
        return Identity(self._name, host.digest(files) if files else "")

    def run(self, launch: Launch) -> bytes:
        handles, keywords = self.bind_images(launch) if launch.images else ([], {})
        buffers = host.Buffers(launch)
        try:
            self._function(
                launch.ptx,
                *buffers.arrays,
                *launch.parameters,
                *handles,
                grid=launch.grid,
                block=launch.block,
                shared=launch.shared,
                **keywords,
            )
        except Exception as error:
            raise self.classify(error) from error
        return buffers.output()

    def bind_images(self, launch: Launch) -> tuple[list[Any], dict[str, Any]]:
        """The further arguments and keywords that give the function the launch's images."""
        raise NotTestableError("a python: target cannot bind textures or surfaces")

    def classify(self, error: Exception) -> LaunchError:
        summary = f"{type(error).__name__}: {error}"
        # By name, so that a function that wraps ptxemu is understood without our importing it.
        lineage = {ancestor.__name__ for ancestor in type(error).__mro__}
        if "Fault" in lineage:
            return FaultError(summary)
        if lineage & {"Refused", "NotImplementedError"}:
            return UnsupportedError(summary)
        if isinstance(error, TypeError | AttributeError | NameError):
            return CrashError.of(error)
        return UnsupportedError(summary) if host.refusal(summary) else FaultError(summary)


def import_callable(module_name: str, attribute: str) -> PythonTarget:
    """MODULE is an importable name, looked for in the current folder first, or the path of a .py file."""
    name = f"python:{module_name}:{attribute}"
    folder = Path()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).parent, Path(module_name).stem
    sys.path.insert(0, str(folder.resolve()))
    try:
        module = importlib.import_module(module_name)
        function = operator.attrgetter(attribute)(module)
    except Exception as error:
        raise SuiteError(f"cannot load {name}: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise SuiteError(f"cannot load {name}: {attribute} is not callable")
    return PythonTarget(name, module, function)
