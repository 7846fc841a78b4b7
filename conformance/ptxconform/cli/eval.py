from typing import Annotated

import typer

from ptxconform import DEFAULT_TIMEOUT
from ptxconform.cli import options
from ptxconform.errors import SuiteError

CONTEXT_SETTINGS = {"ignore_unknown_options": True}
"""So that -1 is an operand."""
_CERTAINTIES = {
    "known": "the card's bits are known",
    "measured": "only a recording has the card's bits",
    "unknown": "the card's bits are not known",
    "unsettled": "an open question",
    "compiler": "the bits depend on the compiler",
    "varies": "the bits vary by card or by run",
}


def command(
    form: Annotated[str, typer.Argument(metavar="FORM", help="The instruction, such as fma.rn.f16.")],
    operands: Annotated[
        list[str] | None,
        typer.Argument(metavar="OPERAND", help="Raw bits in hex, decimal values, or PTX literals."),
    ] = None,
    target: options.Target = "emulator",
    oracle: Annotated[
        bool, typer.Option("--oracle", help="Print the expected value, and run no target.")
    ] = False,
    strict: options.Strict = False,
    retarget: options.Retarget = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Run one instruction on given operands.

    Prints the target's results, bits first, then how they compare with the oracle's.

    \b
    Examples:
      ptxconform eval fma.rn.f16 0x3e00 0x3956 0x0001
      ptxconform eval min.f32 -0.0 0f00000000 --target cuda
      ptxconform eval add.f16x2 1.5,2 0x3c003c00 --oracle
    """
    from ptxconform.report.terminal import say
    from ptxconform.running.evaluate import ask, question, result_lines
    from ptxconform.running.runner import Settings

    form, *texts = [*(form.split() or [form]), *(operands or [])]
    for word in (form, *texts):
        if word.startswith("--"):
            raise SuiteError(f"eval has no option {word}; see `ptxconform eval --help`")
    vector = question(form, texts)
    expected = result_lines(vector.answers.expected)
    remarks = sorted(
        {f"{each.terms.reason} ({_CERTAINTIES[each.terms.certainty]})" for each in vector.answers.leeways}
    )
    if oracle:
        say("\n".join([*expected, "computed by the oracle", *remarks]))
        return
    finding, output = ask(vector, Settings(target, strict=strict, retarget=retarget, timeout=timeout))
    lines = result_lines(output) if output else []
    if lines == expected:
        lines.append(f"{target}: {finding.verdict}, compared with the value that the oracle computes")
        lines += [finding.message] * finding.failed
    else:
        lines.append(f"{target}: {finding.verdict}" + ("" if output else f": {finding.message}"))
        lines += [f"the oracle computes {line}" for line in expected]
    say("\n".join(lines + remarks))
    raise typer.Exit(1 if finding.failed else 0 if output else 2)
