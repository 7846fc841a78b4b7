"""The reference emulator as a target. It goes through its public interface, like any other."""

from typing import Any

import ptxemu
from ptxconform.model.probe import Launch
from ptxconform.targets.base import CrashError, FaultError, LaunchError, NotTestableError, UnsupportedError
from ptxconform.targets.python import PythonTarget


class Emulator(PythonTarget):
    def __init__(self) -> None:
        super().__init__("emulator", ptxemu, ptxemu.launch)

    def bind_images(self, launch: Launch) -> tuple[list[Any], dict[str, Any]]:
        raise NotTestableError("the emulator target cannot bind textures or surfaces")

    def classify(self, error: Exception) -> LaunchError:
        if isinstance(error, ptxemu.Refused):
            return UnsupportedError(str(error))
        return FaultError(str(error)) if isinstance(error, ptxemu.Fault) else CrashError.of(error)
