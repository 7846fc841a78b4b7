"""The device under recording, shared among threads that each launch through a process of their own."""

import datetime
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

from ptxconform.errors import SuiteError
from ptxconform.judging.examiner import Examiner, require_canary
from ptxconform.model.vector import Kind, Provenance
from ptxconform.targets.base import LaunchError
from ptxconform.targets.cuda_driver import Device
from ptxconform.targets.isolated import IsolatedTarget
from ptxconform.targets.spec import Spec

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 32
"""A container may show hundreds of cores that it cannot use, and contexts take turns on the card anyway."""
_QUEUED_A_PROCESS = 64
"""Results are taken in order. This many keep the others busy while one waits for a new process."""


class Card:
    """A context manager. Entering it opens the device and tries the canary."""

    device: Device

    def __init__(self, spec: Spec, timeout: float, jobs: int) -> None:
        if not spec.is_cuda:
            raise SuiteError(f"only cuda[:N] or libcuda:PATH can be recorded, not {spec}")
        self._spec, self._timeout, self.jobs = spec, timeout, jobs
        self._targets = [IsolatedTarget(spec, timeout)]
        self._idle = self._targets.copy()
        self._lock = threading.Lock()
        self._interrupted = False

    def __enter__(self) -> Self:
        try:
            self._open(self._targets[0])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for target in self._targets:
            target.close()

    @property
    def provenance(self) -> Provenance:
        device = self.device
        return Provenance(
            Kind.EMULATED if device.doubts else Kind.RECORDED,
            device=device.name,
            compute_capability=device.reported.capability,
            driver_version=device.driver_version,
            compiler_version=f"the driver's JIT, {device.driver_version}",
            date=datetime.datetime.now(datetime.UTC).date().isoformat(),
        )

    def each(
        self, work: Callable[[Item, IsolatedTarget], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Does the work on each item, in parallel, and gives the results in order."""

        def task(item: Item) -> Result:
            target = self._borrow()
            try:
                return work(item, target)
            finally:
                self._idle.append(target)

        waiting: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                for item in items:
                    waiting.append(pool.submit(task, item))
                    while waiting and (waiting[0].done() or len(waiting) > _QUEUED_A_PROCESS * self.jobs):
                        yield waiting.popleft().result()
                while waiting:
                    yield waiting.popleft().result()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._interrupt()
                raise

    def _open(self, target: IsolatedTarget) -> None:
        try:
            self.device = device = target.call("device")
        except LaunchError as error:
            raise SuiteError(f"cannot open {self._spec}: {error}") from None
        if device.architecture != device.reported and not device.doubts:
            raise SuiteError(
                f"the {device.name} is {device.reported}, and cannot be recorded as {device.architecture}"
            )
        require_canary(Examiner(target), device.name, retargeted=True)
        self.jobs = min(self.jobs, device.processes, _MOST_PROCESSES)

    def _borrow(self) -> IsolatedTarget:
        with self._lock:
            if self._interrupted:
                raise SuiteError("the recording was interrupted")
            if self._idle:
                return self._idle.pop()
            self._targets.append(IsolatedTarget(self._spec, self._timeout))
            return self._targets[-1]

    def _interrupt(self) -> None:
        with self._lock:
            self._interrupted = True
            for target in self._targets:
                target.interrupt()
