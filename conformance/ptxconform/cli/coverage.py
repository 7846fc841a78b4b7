from typing import Annotated

import typer

from ptxconform import DEFAULT_TIMEOUT
from ptxconform.cli import options
from ptxconform.cli.running import STANDARD_OUTPUT, run_forms
from ptxconform.errors import SuiteError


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
    opcodes: Annotated[bool, typer.Option(help="Break each family down by opcode.")] = True,
) -> None:
    """Run the probes, and show how much of sm_86 a target has, per family and opcode.

    The exit status is that of `run` on the same forms.

    \b
    Examples:
      ptxconform coverage --no-opcodes
      ptxconform coverage --family half --target python:my_emulator:launch
    """
    from ptxconform.report import coverage, terminal
    from ptxconform.runner import Runner, Settings
    from ptxconform.selection import census_headings

    selection = options.selection(patterns, family, type)
    census = selection.choose(census_headings())
    runner = Runner(
        Settings(target, against, tuple(vectors or ()), strict, retarget, require_evidence, timeout, arch)
    )
    legal = {heading.form for heading in census}
    probed = [heading for heading in runner.goldens.headings.values() if heading.form in legal]
    if not probed:
        raise SuiteError("these vectors have no probe of any selected form")
    results = run_forms(runner, selection, probed, jobs, json)
    if json != STANDARD_OUTPUT:
        coverage.show_coverage(coverage.measure(results, census), opcodes)
        terminal.show_setting(results)
        terminal.show_summary(results)
    raise typer.Exit(results.exit_status)
