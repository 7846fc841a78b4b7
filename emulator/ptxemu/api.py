"""`load` and `launch`."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property

from ptxemu.errors import Error, Fault
from ptxemu import engines
from ptxemu.machine import arguments
from ptxemu.machine.device import Device, Image, Instance
from ptxemu.machine.launch import Dimensions, Launch
from ptxemu.program.kernel import kernel_of
from ptxemu.program.module import Program, program_of
from ptxemu.syntax.tokens import source_text


class Module:
    """What `load` returns. Its global variables keep their values from one launch to the next."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(self._program.kernels)

    @cached_property
    def _instance(self) -> Instance:
        return Instance(self._program, Device())


def load(ptx: str | bytes) -> Module:
    """Parses and validates a module, or raises `Refused`."""
    if not isinstance(ptx, str | bytes):
        raise Error(f"a module is PTX text, not a {type(ptx).__name__}")
    return Module(program_of(source_text(ptx)))


def launch(
    ptx_or_module: str | bytes | Module,
    *args: object,
    kernel: str | None = None,
    grid: int | Sequence[int] = 1,
    block: int | Sequence[int] = 1,
    shared: int = 0,
    references: Mapping[str, Image] | None = None,
    timeout: float | None = None,
    cooperative: bool = False,
) -> None:
    """Runs a kernel to its end, or raises `Fault`.

    NumPy arrays are device buffers, updated in place. Numbers and bytes are passed by value, and textures and
    surfaces as handles. `kernel` may be left out if there is only one. `shared` is dynamic shared memory in
    bytes, `references` binds the module's .texref and .surfref names, and `timeout` is in seconds.
    `cooperative` keeps all blocks resident at once, as `grid.sync()` needs.
    """
    module = ptx_or_module if isinstance(ptx_or_module, Module) else load(ptx_or_module)
    instance, program = module._instance, module._program
    chosen = kernel_of(program, _choose(program, kernel))
    for name, image in (references or {}).items():
        if name not in program.references or not isinstance(image, Image):
            raise Fault(
                f"{name} must name a reference of the module, and an image for it", kind="bad argument"
            )
        instance.references[program.references[name]] = image
    with ExitStack() as cleanup:
        parameters = arguments.convert(chosen, args, instance.device, cleanup)
        geometry = _dimensions("grid", grid), _dimensions("block", block), _dimensions("shared", shared)[0]
        engines.run(Launch(instance, chosen, *geometry, parameters, cooperative, timeout=timeout))


def _choose(program: Program, name: str | None) -> str:
    if name in program.kernels or (name is None and len(program.kernels) == 1):
        return name or next(iter(program.kernels))
    problem = "name the kernel to launch" if name is None else f"there is no kernel {name}"
    raise Fault(f"{problem}: the module has {', '.join(program.kernels) or 'none'}", kind="bad launch")


def _dimensions(name: str, given: int | Sequence[int]) -> Dimensions:
    if isinstance(given, int):
        return given, 1, 1
    try:
        sizes = [operator.index(size) for size in (given if isinstance(given, Sequence) else [given])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3:
        raise Fault(
            f"{name} must be given in whole numbers, three at most, not as {given!r}", kind="bad launch"
        )
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z
