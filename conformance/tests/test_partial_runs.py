"""Shards, reruns and the forms of a user's kernels, through the command."""

import json
from functools import partial

import pytest

from made_up_results import results, saved
from ptxconform.packs.writer import write_pack
from tiny_packs import COMPUTED, COPIES, command, vector

FORMS = ["mov.b32", "mov.u32", "mov.s32", "brev.b32", "clz.b32"]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pack(tmp_path / "pack", COMPUTED, list(map(vector, FORMS)))
    return lambda *arguments: command(capsys, "run", "--target", COPIES, "--vectors", "pack", *arguments)


def names(printed):
    return [form["form"] for form in json.loads(printed)["forms"]]


def test_shards_merge_into_the_whole_run(run, capsys):
    for number in (1, 2):
        run("--shard", f"{number}/2", "--json", f"{number}.json")
    status, merged = command(capsys, "coverage", "--results", "2.json", "1.json", "--json", "-")
    untimed = partial(json.loads, object_hook=lambda fields: fields | {"seconds": None})
    assert (status, untimed(merged)) == (1, untimed(run("--json", "-")[1]))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"shard": "2/3"}, "shard 3/3 are missing"),
        ({"shard": "1/3"}, "given twice"),
        ({"shard": "2/2"}, "differ in the number of shards"),
        ({"shard": "2/3", "target": "cuda"}, "differ in the setting target"),
        ({}, "not from a run with --shard"),
    ],
)
def test_only_the_whole_of_one_run_merges(tmp_path, capsys, second, message):
    first = saved(results({"mov.b32": "exact"}, shard="1/3"), tmp_path / "1.json")
    other = saved(results({"mov.u32": "exact"}, **second), tmp_path / "2.json")
    status, printed = command(capsys, "coverage", "--results", first, other)
    assert status == 2
    assert message in printed


def test_rerunning_the_failures(run, capsys):
    run("--json", "last.json")
    assert names(run("--rerun-failed", "last.json", "--json", "-")[1]) == ["brev.b32", "clz.b32"]
    assert "nothing to run" in run("mov", "--rerun-failed", "last.json")[1]
    assert (
        "give --target too" in command(capsys, "run", "--vectors", "pack", "--rerun-failed", "last.json")[1]
    )


def test_rerunning_one_cause(run, tmp_path):
    run("--json", "last.json")
    causes = json.loads((tmp_path / "last.json").read_text())["causes"]
    assert len(causes) == 2
    for cause in causes:
        status, printed = run("--rerun-failed", "last.json", "--cause", cause["name"], "--json", "-")
        assert (status, names(printed)) == (1, cause["forms"])
    for unknown in ("1", ""):
        status, printed = run("--rerun-failed", "last.json", "--cause", unknown)
        assert (status, f"The causes are: {causes[0]['name']}, {causes[1]['name']}" in printed) == (2, True)
    assert "--cause needs --rerun-failed FILE" in run("--cause", causes[0]["name"])[1]


def test_the_forms_of_several_kernels(run, tmp_path):
    (tmp_path / "a.ptx").write_text("mov.u32 a, b; setmaxnreg.inc.sync.aligned.u32 64;")
    (tmp_path / "b.ptx").write_text("mov.s32 a, b; ret;")
    status, printed = run("--used-by", "a.ptx", "b.ptx")
    assert status == 0
    for text in (
        "2 of 2 forms pass",
        "--used-by a.ptx b.ptx",
        "u32 in a.ptx is not tested",
        "ret is used, but has no probe",
    ):
        assert text in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shard", "0/2"], "is not a shard"),
        (["--shard", "6/9"], "more shards (9) than selected forms (5)"),
        (["--update-baseline"], "needs --baseline"),
        (["--used-by", "absent.ptx"], "cannot read the PTX in absent.ptx"),
        (["kernel.ptx"], "write --used-by before it"),
    ],
)
def test_mistakes_get_one_message(run, arguments, message):
    status, printed = run(*arguments)
    assert (status, printed.count("\n")) == (2, 1)
    assert message in printed
