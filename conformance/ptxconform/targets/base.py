"""A target is one operation: run this module's kernel on these buffers."""

import traceback
from dataclasses import dataclass, field
from typing import Protocol, Self

from ptxconform.model.probe import Launch


class LaunchError(Exception):
    """The launch gave no output. The message is the target's own."""


class UnsupportedError(LaunchError):
    """The target refused the module."""


class NotTestableError(LaunchError):
    """The target's interface cannot express the launch, as `ptx_run` cannot bind a texture."""


class FaultError(LaunchError):
    """The kernel or the target failed while running. The next launch gets a new process."""


class CrashError(LaunchError):
    """The target itself broke. Unlike a fault, this never satisfies a probe that must trap."""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        return cls("".join(traceback.format_exception(error, limit=-3)).strip())


class HangError(LaunchError):
    """The launch outlasted its time limit."""


@dataclass(frozen=True)
class Identity:
    """What a report or a recording says about a target."""

    name: str
    digest: str = ""
    """SHA-256 of the library or source that implements it, where there is one."""
    details: dict[str, str] = field(default_factory=dict)
    processes: int = 0
    """How many can use it at once, or 0 if there is no limit."""


class Target(Protocol):
    """Opening one raises SuiteError where it cannot be had."""

    def identity(self) -> Identity: ...

    def run(self, launch: Launch) -> bytes:
        """The output buffer after the launch."""
        ...
