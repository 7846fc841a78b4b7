"""A target and, if there is one, the target that it is compared with."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from ptxconform.judging.examiner import Examiner, Reference, require_canary
from ptxconform.model.architecture import Architecture
from ptxconform.model.identity import Identity
from ptxconform.model.probe import Launch
from ptxconform.running.runner import Settings, reference_to
from ptxconform.targets.isolated import IsolatedTarget
from ptxconform.targets.retarget import retargeted


class Pair:
    """A context manager, for one thread. Entering it opens the targets and tries the canary."""

    identity: Identity
    architecture: Architecture
    reference: Reference | None = None
    reference_identity: Identity | None = None

    def __init__(self, settings: Settings) -> None:
        self.settings, self.retarget = settings, settings.retarget_architecture
        self._targets = [IsolatedTarget(spec, settings.timeout) for spec in settings.specs() if spec]

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.push(self)
            self.identity = self._targets[0].identity()
            self.architecture = self.settings.judged_as(self.identity)
            require_canary(self.examiner(None), self.settings.target, bool(self.retarget))
            for second in self._targets[1:]:
                self.reference_identity = identity = second.identity()
                require_canary(Examiner(second), str(second.spec), retargeted=True)
                self.reference = reference_to(second, identity, self.architecture)
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for target in self._targets:
            target.close()

    def interrupt(self) -> None:
        """Any thread may call it."""
        for target in self._targets:
            target.interrupt()

    def examiner(self, reference: Reference | None) -> Examiner:
        return Examiner(
            self._targets[0], strict=self.settings.strict, retarget=self.retarget, reference=reference
        )

    def fitted(self, ptx: str) -> str:
        """A module as the target is given it."""
        return retargeted(ptx, self.retarget) if self.retarget else ptx

    def run(self, launch: Launch) -> bytes:
        return self._targets[0].run(replace(launch, ptx=self.fitted(launch.ptx)))
