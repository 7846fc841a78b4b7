from typing import Annotated

import typer

from ptxconform import DEFAULT_TIMEOUT
from ptxconform.cli import options
from ptxconform.cli.running import STANDARD_OUTPUT, run_forms


def command(
    patterns: options.Patterns = None,
    family: options.Families = None,
    type: options.Types = None,
    target: options.Target = "emulator",
    against: options.Against = None,
    vectors: options.Vectors = None,
    strict: options.Strict = False,
    retarget: options.Retarget = None,
    arch: options.Arch = None,
    require_evidence: options.RequireEvidence = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    jobs: options.Jobs = None,
    json: options.Json = None,
    max_failures: Annotated[
        int, typer.Option(metavar="N", min=0, help="Failing forms to show in full.")
    ] = 10,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List every form's verdict.")] = False,
) -> None:
    """Diff a target against the golden vectors, or against another target.

    \b
    Examples:
      ptxconform run
      ptxconform run 'cvt.rn.*' --type f16 --strict
      ptxconform run --target ptx-run:libgpuocelot.so --retarget sm_35 --json results.json
      ptxconform run --family half --against cuda
    """
    from ptxconform.report import terminal
    from ptxconform.runner import Runner, Settings

    selection = options.selection(patterns, family, type)
    runner = Runner(
        Settings(target, against, tuple(vectors or ()), strict, retarget, require_evidence, timeout, arch)
    )
    results = run_forms(runner, selection, selection.choose(runner.goldens.headings), jobs, json)
    if json != STANDARD_OUTPUT:
        if verbose or results.exit_status == 2:
            terminal.show_forms(results.forms if verbose else results.forms[:max_failures])
        terminal.show_failures(results, max_failures)
        terminal.show_setting(results)
        terminal.show_summary(results)
    raise typer.Exit(results.exit_status)
