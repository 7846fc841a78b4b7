"""The far side of an isolated target: a keeper process, and the workers that it forks one at a time.

Old emulators die on most forms, so a new worker must be cheap: the keeper has done the imports. It also
runs no foreign code, so it lives to kill the worker when the suite goes away, however that happens.
"""

import contextlib
import gc
import importlib
import os
import resource
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NoReturn

from ptxconform.errors import SuiteError
from ptxconform.targets.base import CrashError, LaunchError, Target
from ptxconform.targets.spec import Spec

STATUS = struct.Struct("i")
"""The keeper's reply when told to end a worker: its exit status, or minus the signal that killed it."""

Request = str | Callable[..., object]
"""The name of a method of the target, or a function to give the target's `run`."""

_COLLECTION_THRESHOLDS = 20_000, 2, 2
"""Young objects are collected seldom, and old ones about as often as usual, or garbage would pile up."""
_PRELOADED = {
    "emulator": "emulator",
    "python": "python",
    "ptx-run": "ptx_run",
    "exec": "program",
    "cuda": "cuda",
    "libcuda": "cuda",
}


def keep(spec_text: str, control_descriptor: int) -> None:
    """Alternates between two orders: start a worker on these descriptors, and end it."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    spec, control = Spec.parse(spec_text), socket.socket(fileno=control_descriptor)
    if spec.kind in _PRELOADED:
        importlib.import_module(f"ptxconform.targets.{_PRELOADED[spec.kind]}")
    with contextlib.suppress(ConnectionError):
        while descriptors := socket.recv_fds(control, 1, 2)[1]:
            worker = os.fork()
            if worker == 0:
                control.close()
                _work(spec, *descriptors)
            # Both sides set the group, so that it exists whichever runs first.
            with contextlib.suppress(OSError):
                os.setpgid(worker, worker)
            for descriptor in descriptors:
                os.close(descriptor)
            try:
                control.recv(1)
            finally:
                with contextlib.suppress(OSError):
                    os.killpg(worker, signal.SIGKILL)
                status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
            control.sendall(STATUS.pack(status))


def _work(spec: Spec, channel: int, printed: int) -> NoReturn:
    status = 0
    try:
        os.setpgid(0, 0)
        os.set_inheritable(channel, False)
        for stream in (1, 2):
            os.dup2(printed, stream)
        os.close(printed)
        _serve(spec, Connection(channel))
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc(-3, sys.stderr)
        status = 1
    finally:
        os._exit(status)


def _serve(spec: Spec, suite: Connection) -> None:
    """The reply to each request is its result or its error."""
    try:
        target = spec.open()
    except SuiteError as error:
        suite.send(error)
        suite.recv()
        return
    if spec.kind == "emulator":
        _collect_seldom()
    suite.send(None)
    while True:
        suite.send(_call(target, *suite.recv()))


def _collect_seldom() -> None:
    """The emulator keeps its recent modules, and walking them again and again is a good part of a run."""
    gc.freeze()
    gc.set_threshold(*_COLLECTION_THRESHOLDS)


def _call(target: Target, method: Request, arguments: tuple[object, ...]) -> object:
    try:
        return getattr(target, method)(*arguments) if isinstance(method, str) else method(target.run)
    except (LaunchError, SuiteError) as error:
        return error
    except (Exception, SystemExit) as error:
        return CrashError.of(error)
