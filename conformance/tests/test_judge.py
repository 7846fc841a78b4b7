from dataclasses import replace

import numpy as np
import pytest

from ptxconform.judging.judge import judge
from ptxconform.model import values
from ptxconform.model.answers import Answers, Certainty, any_nan, or_manual, unsettled, unspecified, within
from ptxconform.model.probe import Observation
from ptxconform.model.results import Verdict
from ptxconform.model.table import Field, Layout
from ptxconform.model.vector import Vector
from ptxconform.targets.base import CrashError, FaultError
from tiny_packs import vector

EXACT, ALLOWED, WRONG = Verdict.EXACT, Verdict.ALLOWED, Verdict.WRONG


def writing(data):
    return lambda launch: data + launch.output[len(data) :]


@pytest.mark.parametrize(
    ("type", "answer", "actual", "verdict", "fails_strict"),
    [
        ("u16", 5, 5, EXACT, False),
        ("u16", 0xA5A5, 0xA5A5, EXACT, False),
        ("f16", 0x8000, 0, WRONG, True),
        ("f16", any_nan(0x7FFF), 0xFC01, ALLOWED, True),
        ("f16", any_nan(0x7FFF), 0x7C00, WRONG, True),
        ("bf16", any_nan(0x7FFF), 0x7C01, WRONG, True),
        ("f16", within(0, 0x8002, 2, "bound"), 0x8002, ALLOWED, False),
        ("f16", within(0, 0x8002, 2, "bound"), 0x8003, WRONG, True),
        ("f16", within(0, 0x8002, 2, "bound"), 3, WRONG, True),
        ("f16", within(0x7BFF, 0x7BFE, 0x7C00, "bound"), 0x7C01, WRONG, True),
        ("f16", within(0, 0x8002, 2, "bound", Certainty.KNOWN), 1, ALLOWED, True),
        ("s16", within(0, 0xFFFE, 2, "bound"), 0xFFFF, ALLOWED, False),
        ("u16", or_manual(1, 2, "departs"), 2, ALLOWED, True),
        ("u16", unsettled("q", {"x": 1, "y": 2}), 2, ALLOWED, False),
        ("u16", unsettled("q", {"x": 1, "y": 2}), 3, WRONG, True),
        ("u16", unspecified(1, "open"), 9, ALLOWED, True),
        ("u16", unspecified(1, "open"), 0xA5A5, ALLOWED, True),
        ("u16", unspecified(1, "clock", Certainty.VARIES), 9, ALLOWED, False),
    ],
)
def test_verdicts(type, answer, actual, verdict, fails_strict):
    question, run = vector(type=type, inputs=[0], answers=[answer]), writing(actual.to_bytes(2, "little"))
    lenient, strict = judge(question, run), judge(question, run, strict=True)
    assert (lenient.verdict, lenient.failed) == (verdict, verdict is WRONG)
    assert (strict.verdict, strict.failed) == (verdict, fails_strict)


@pytest.mark.parametrize("answer", [0, 0xA5A5A5A5, 0x5A5A5A5A, unspecified(1, "open")])
def test_an_output_never_written_is_wrong(answer):
    finding = judge(vector(inputs=[0], answers=[answer]), writing(b""))
    assert (finding.verdict, finding.examples[0].note) == (WRONG, "never written")


def test_half_a_write_is_wrong():
    assert judge(vector(inputs=[0], answers=[0xA5A50001]), writing(b"\x01\x00")).verdict is WRONG


def test_stray_writes():
    layout = Layout.of([Field("d", "u8"), Field("e", "u16")])
    padded = Vector(replace(vector().probe, outputs=layout), Answers.of(layout, {"d": [1], "e": [2]}))
    assert judge(padded, writing(b"\x01\xa5\x02\x00")).verdict is EXACT
    assert "byte 1 of the output for input 0" in judge(padded, writing(b"\x01\x00\x02\x00")).message
    overrun = judge(padded, writing(b"\x01\xa5\x02\x00\x00"))
    assert (overrun.verdict, overrun.message) == (WRONG, "wrote past the end of the output")


def test_a_failure_is_described():
    question = vector(type="f16", inputs=[0x3C00, 0x4000], answers=[0x3C00, 0x4000])
    finding = judge(question, writing(np.array([0x3C00, 0x4002], "<u2").tobytes()))
    (example,) = finding.examples
    assert (finding.differing_rows, finding.rows, example.row, example.ulps) == (1, 2, 1, 2)
    assert (example.operands[0].decoded, example.actual.hex) == ("2.0", "0x4002")


def test_only_a_fault_is_a_trap():
    def raising(error):
        def run(launch):
            raise error

        return run

    trap = vector(observation=Observation.TRAPS)
    assert judge(trap, raising(FaultError())).verdict is EXACT
    assert judge(trap, writing(b"")).verdict is WRONG
    with pytest.raises(CrashError):
        judge(trap, raising(CrashError()))


@pytest.mark.parametrize(
    ("first", "second", "type", "distance"),
    [
        (0x8001, 1, "f16", 2),
        (0x8000, 0, "f16", 0),
        (0x7E00, 0, "f16", None),
        (0x2000, 0, "tf32", 1),
        (1, 2, "u32", None),
    ],
)
def test_ulps(first, second, type, distance):
    assert values.ulps(first, second, type) == distance
