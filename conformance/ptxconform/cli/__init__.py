"""The `ptxconform` command.

Each module here that has a function named `command` is the subcommand of that module's name. Modules
import what is slow inside that function, so that `--help` stays quick.
"""

import importlib
import os
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from ptxconform import __version__
from ptxconform.errors import SuiteError


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ptxconform {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A differential conformance suite for NVIDIA PTX on sm_86.

    The exit status is 0 if the target conforms, 1 if it does not, and 2 if the command could not run.

    \b
    Examples:
      ptxconform run
      ptxconform run 'min.*' --target ptx-run:./libmine.so
      ptxconform eval add.rn.sat.f16 0x3c00 0x3c00
    """


def application() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "command"):
            settings = getattr(module, "CONTEXT_SETTINGS", None)
            app.command(found.name.replace("_", "-"), context_settings=settings)(module.command)
    return app


def _run(arguments: list[str] | None) -> None:
    """Status 1 blames the target, so output that could not be written must not end with it."""
    try:
        application()(arguments, prog_name="ptxconform")
    except SystemExit as exit:
        if isinstance(exit.__context__, BrokenPipeError):  # typer and rich both make that status 1
            raise exit.__context__ from None
        raise
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again at exit
            raise


def main(arguments: list[str] | None = None) -> None:
    """Always ends by raising SystemExit."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(arguments)
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except (SuiteError, OSError) as error:
        from ptxconform.report.text import printable

        print(f"ptxconform: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
