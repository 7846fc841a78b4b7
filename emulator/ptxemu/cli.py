"""The `ptxemu` command."""

import os
import sys
from enum import StrEnum
from typing import Annotated

import typer

from ptxemu.dropin import build
from ptxemu.errors import Error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Library(StrEnum):
    PTX_RUN = "ptx-run"
    CUDA = "cuda"


@app.callback()
def overview() -> None:
    """Run GPU programs on an emulated sm_86 card, or on an sm_90 card with PTXEMU_ARCH=sm_90.

    \b
    Examples:
      ptxemu exec -- python app.py
      OCELOT_PATH=$(ptxemu library ptx-run) DEV=MOCK+CUDA:PTX pytest test/backend
    """


@app.command()
def library(name: Annotated[Library, typer.Argument(metavar="ptx-run|cuda")]) -> None:
    """Print the path of a drop-in library.

    ptx-run replaces gpuocelot, and cuda replaces libcuda.so.1. Each is built on first use with the C compiler
    (CC) and kept in PTXEMU_CACHE, or else in ~/.cache/ptxemu.

    \b
    Example:
      export OCELOT_PATH=$(ptxemu library ptx-run)
    """
    typer.echo(os.fsencode(build.libcuda() if name is Library.CUDA else build.ptx_run()))


@app.command("exec", context_settings={"allow_interspersed_args": False})
def execute(command: Annotated[list[str], typer.Argument(metavar="COMMAND")]) -> None:
    """Run a program with the emulator as its GPU.

    The program finds ptxemu's libcuda.so.1 in place of NVIDIA's, and must load its kernels as PTX. The exit
    status is the program's.

    \b
    Examples:
      ptxemu exec -- python app.py
      DEV=CUDA:PTX ptxemu exec -- python train.py
    """
    environment = build.driver_environment()
    try:
        os.execvpe(command[0], command, environment)
    except (OSError, ValueError) as error:
        raise Error(f"cannot run {command[0]!r}: {getattr(error, 'strerror', error)}") from None


def main() -> None:
    try:
        app(prog_name="ptxemu")
    except Error as error:
        print(f"ptxemu: {error}", file=sys.stderr)
        sys.exit(2)
