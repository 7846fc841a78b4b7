"""Small vectors for testing the runner, which need neither the generator nor the oracle."""

from dataclasses import replace

import pytest

from ptxconform.cli import main
from ptxconform.model.answers import Answers
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field, Layout, Table
from ptxconform.model.vector import Kind, Provenance, Vector
from ptxconform.probes.tools.kernel import find_row, module

COMPUTED = Provenance(Kind.COMPUTED)
EMULATED = Provenance(Kind.EMULATED, device="Emulated", compute_capability="8.6")
COPIES = "python:toy_targets:copy"


def recorded(capability="8.6", device="Test card"):
    return Provenance(Kind.RECORDED, "0.1.0", device, capability, "13.0", "13.0", "2026-01-01")


def vector(form="mov.b32", inputs=(1, 2, 3, 4), answers=None, type="u32", around="", **changes):
    """A probe of `form` whose answers, unless given, are its inputs."""
    layout, outputs = Layout.of([Field("a", type)]), Layout.of([Field("d", type)])
    bits, instruction = 8 * layout.stride, f"{form} %d, %a;"
    body = [
        f".reg .b{bits} %a, %d;",
        *find_row(layout, outputs),
        f"ld.global.b{bits} %a, [%in];",
        *([around] if around else []),
        instruction,
        f"st.global.b{bits} [%out], %d;",
    ]
    probe = Probe(
        form,
        form,
        "move",
        form.split(".")[0],
        instruction,
        module("a probe", "7.1", body),
        Table.of(layout, {"a": inputs}),
        outputs,
        (1, 1, 1),
        (len(inputs), 1, 1),
    )
    return Vector(replace(probe, **changes), Answers.of(outputs, {"d": answers or inputs}))


def command(capsys, *arguments):
    """The exit status of `ptxconform`, and all that it printed."""
    with pytest.raises(SystemExit) as exit:
        main([str(argument) for argument in arguments])
    printed = capsys.readouterr()
    return exit.value.code, printed.out + printed.err
