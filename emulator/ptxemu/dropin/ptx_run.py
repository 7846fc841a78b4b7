"""The Python side of `ptx_run`: PTX text, a geometry, and one word for each argument."""

import gc
import os
import struct
import sys
from contextlib import suppress
from functools import lru_cache

from ptxemu import engines, profiles
from ptxemu.dropin.mappings import HostMemory
from ptxemu.errors import Error, Fault
from ptxemu.forking import ProcessLock
from ptxemu.machine.device import Device, Instance
from ptxemu.machine.launch import Launch
from ptxemu.program.kernel import kernel_of
from ptxemu.program.module import program_of
from ptxemu.syntax.tokens import source_text

_WORD = 8
_GEOMETRY_WORDS = 7

_memory = HostMemory()
_device = Device(_memory)
_lock = ProcessLock()
os.register_at_fork(after_in_child=_memory.reopen)


class _Prepared:
    """All that a launch needs and that depends only on the text and the profile."""

    def __init__(self, ptx: bytes, profile: profiles.Profile) -> None:
        program = program_of(source_text(ptx), profile)
        if len(program.kernels) != 1:
            names = ", ".join(program.kernels) or "none"
            raise Error(
                f"ptx_run is given no kernel name, so it needs a module of one kernel, and this has {names}"
            )
        self.kernel = kernel_of(program, next(iter(program.kernels)))
        # There is no module to keep variables in, so each call starts with their initial values.
        self.instance = None if program.variables else Instance(program, _device)
        words, parameters, end = f"{_GEOMETRY_WORDS}q", "", 0
        for formal, slot in zip(self.kernel.routine.syntax.parameters, self.kernel.parameters, strict=True):
            if slot.size > _WORD:
                raise Error(
                    f"{formal.name} has {slot.size} bytes, and ptx_run passes {_WORD} at most", formal.line
                )
            words += f"{slot.size}s{_WORD - slot.size}x"
            parameters += f"{slot.offset - end}x{slot.size}s"
            end = slot.offset + slot.size
        self.words, self.parameters = struct.Struct(words), struct.Struct(parameters)


_prepare = lru_cache(maxsize=1024)(_Prepared)


def entry(ptx: bytes, words: bytes) -> int:
    """What the shim calls. It ends the process if this returns anything but 0."""
    try:
        with _lock():
            _run(_prepare(ptx, profiles.chosen()), words)
    except Error as error:
        _report(error)
        return 1
    except Exception:
        _release_output()  # the shim prints the traceback
        raise
    return 0


def _run(prepared: _Prepared, words: bytes) -> None:
    kernel = prepared.kernel
    if len(words) != prepared.words.size:
        given = len(words) // _WORD - _GEOMETRY_WORDS
        raise Fault(
            f"{kernel.name} takes {len(kernel.parameters)} arguments, not {given}", kind="bad argument"
        )
    values = prepared.words.unpack(words)
    parameters = prepared.parameters.pack(*values[_GEOMETRY_WORDS:])
    instance = prepared.instance or Instance(kernel.program, _device)
    try:
        engines.run(
            Launch(
                instance=instance,
                kernel=kernel,
                block=values[:3],
                grid=values[3:6],
                dynamic_shared=values[6],
                parameters=parameters,
            )
        )
    finally:
        instance.unload()


def _report(error: Error) -> None:
    _release_output()
    lines = [f"ptxemu: {error}"]
    if test := os.environ.get("PYTEST_CURRENT_TEST"):
        lines.append(f"  during {test}")
    lines.append("ptx_run cannot return an error, so the process ends here.\n")
    os.write(2, "\n".join(lines).encode(errors="surrogateescape"))


def _release_output() -> None:
    """The process is about to end at once, and what is buffered or captured by pytest would be lost."""
    if capture := sys.modules.get("_pytest.capture"):
        with suppress(Exception):
            for candidate in gc.get_objects():
                if type(candidate) is capture.CaptureManager:
                    candidate.stop_global_capturing()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
