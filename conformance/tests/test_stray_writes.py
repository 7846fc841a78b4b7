"""Every kind of target guards both buffers, and every command reports a broken guard."""

import json

import pytest

import stand_in
import stray_targets
from ptxconform.judging.examiner import Examiner
from ptxconform.judging.judge import judge
from ptxconform.model.probe import Launch, Observation
from ptxconform.model.results import Verdict
from ptxconform.packs.writer import write_pack
from ptxconform.probes.tools.kernel import module
from ptxconform.recording.notes import Remark
from ptxconform.recording.settle import record_probe
from ptxconform.targets import guards
from ptxconform.targets.isolated import IsolatedTarget
from ptxconform.targets.python import PythonTarget
from ptxconform.targets.spec import Spec
from tiny_packs import COMPUTED, command, vector

PLACES = [
    (stray_targets.before_the_output, "wrote before the start of the output, at byte -1"),
    (stray_targets.far_past_the_output, "wrote past the end of the output, at byte 1272 of a buffer of 272"),
    (stray_targets.before_the_input, "wrote before the start of the input, at byte -4096"),
    (stray_targets.past_the_input, "wrote past the end of the input, at byte 16 of a buffer of 16"),
    (stray_targets.in_the_input, "wrote to the input, at byte 15"),
]


def target(misdeed):
    return PythonTarget("strays", stray_targets, stray_targets.straying(misdeed))


@pytest.mark.parametrize(("misdeed", "message"), PLACES)
def test_a_stray_write_alone_is_wrong_since_the_second_edition(misdeed, message):
    finding = Examiner(target(misdeed)).finding(vector())
    assert (finding.verdict, finding.failed) == (Verdict.WRONG, True)
    assert (finding.message, finding.edition) == (message, 2)


def test_scratch_may_be_written_but_not_overrun():
    scratch = vector(input_is_scratch=True)
    assert judge(scratch, target(stray_targets.in_the_input).run).verdict is Verdict.EXACT
    assert judge(scratch, target(stray_targets.past_the_input).run).verdict is Verdict.WRONG


@pytest.mark.parametrize("failing", [vector("not.b32"), vector(observation=Observation.TRAPS)])
def test_a_probe_that_fails_anyway_keeps_its_edition_and_its_blame(failing):
    finding = Examiner(target(stray_targets.before_the_output)).finding(failing)
    assert (finding.verdict, finding.edition) == (Verdict.WRONG, 1)
    assert finding.message.endswith("; wrote before the start of the output, at byte -1")


def test_a_copy_from_one_guard_to_the_other_shows():
    launch = Launch("", (1, 1, 1), (1, 1, 1), 0, b"same", b"same")
    input, _ = guards.guarded(launch)
    assert guards.strayed(guards.output_of(launch, input, input)).count("of the output") == 2


def test_the_recorder_leaves_the_probe_out():
    kept, note = record_probe(vector(), target(stray_targets.in_the_input).run)
    assert (kept, note.remarks) == (None, {Remark.FAILED: "wrote to the input, at byte 15"})


def ptx_run():
    stand_in.library()  # skips without a compiler
    return (
        "ptx-run:"
        + stand_in.python("-c", "from ptxemu.cli import main; main()", "library", "ptx-run")[1].strip()
    )


@pytest.mark.parametrize(
    "spec", [ptx_run, lambda: f"libcuda:{stand_in.library()}"], ids=["ptx-run", "libcuda"]
)
def test_a_kernel_that_strays(spec):
    body = [".reg .u64 %in, %out;", "ld.param.u64 %in, [input];", "ld.param.u64 %out, [output];"]
    stores = [f"st.u8 [{place}], 0;" for place in ("%out+-2", "%out+8", "%in+-3", "%in+4", "%in+1", "%out")]

    def launch(*stores):
        ptx = module("strays", "7.1", [*body, *stores])
        return Launch(ptx, (1, 1, 1), (1, 1, 1), 0, b"abcd", b"12345678", input_is_scratch=False)

    with IsolatedTarget(Spec.parse(spec()), 30) as opened:
        spoiled, clean = opened.run(launch(*stores)), opened.run(launch(stores[-1]))
    assert spoiled == clean == b"\x002345678"
    assert guards.strayed(clean) == ""
    assert guards.strayed(spoiled).split("; ") == [
        "wrote before the start of the output, at byte -2",
        "wrote past the end of the output, at byte 8 of a buffer of 8",
        "wrote before the start of the input, at byte -3",
        "wrote past the end of the input, at byte 4 of a buffer of 4",
        "wrote to the input, at byte 1",
    ]


def test_a_target_that_always_strays_still_gets_its_verdicts(tmp_path, capsys):
    write_pack(tmp_path / "pack", COMPUTED, [vector()])
    options = "--vectors", tmp_path / "pack", "--json", tmp_path / "results.json"
    status, printed = command(capsys, "run", "--target", "python:stray_targets:underruns", *options)
    (form,) = json.loads((tmp_path / "results.json").read_text())["forms"]
    assert (status, form["verdict"], form["findings"][0]["edition"]) == (1, "wrong", 2)
    assert "wrote before the start of the output" in printed


@pytest.mark.parametrize(
    "arguments",
    [
        ("fuzz", "not.b16", "--seed", 1, "--programs", 1),
        ("sweep", "not.b16", "-j1", "--against", "emulator"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_other_commands_say_where(arguments, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, printed = command(capsys, *arguments, "--target", "python:stray_targets:spoils_its_input")
    assert status == 1
    assert "wrong" in printed
    assert "wrote to the input, at byte" in printed
