from typing import TYPE_CHECKING, Annotated

import typer

from ptxconform.cli import options
from ptxconform.cli.running import Request, report_on, run

if TYPE_CHECKING:
    from ptxconform.report.model import Report


@options.spread
def command(
    request: Request,
    max_failures: Annotated[
        int, typer.Option(metavar="N", min=0, help="Show at most N failures, and N likely causes.")
    ] = 10,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List every form's verdict, and all the evidence.")
    ] = False,
) -> None:
    """Check that a target returns the expected values.

    \b
    Examples:
      ptxconform run
      ptxconform run 'cvt.rn.*' --type f16 --strict
      ptxconform run --target ptx-run:libgpuocelot.so --retarget sm_35 --json results.json
      ptxconform run --target ptx-run:libmine.so --baseline known-failures.txt --junit ptx.xml
      ptxconform run --rerun-failed results.json --cause wrong-half-sat --target ptx-run:libmine.so
      ptxconform run --family half --against cuda
    """
    from ptxconform.report import terminal

    def show(report: "Report") -> None:
        forms = report.results.forms
        if verbose or report.exit_status == 2:
            terminal.show_forms(forms if verbose else forms[:max_failures])
        terminal.show_failures(report, max_failures)
        terminal.show_causes(report, max_failures)
        terminal.show_summary(report, brief=not verbose)

    report_on(request, lambda: run(request, census_only=False), show)
