import gzip
import json
import struct

import pytest

from ptxconform.errors import SuiteError
from ptxconform.evidence.goldens import Goldens
from ptxconform.judging.judge import judge
from ptxconform.model.results import Verdict
from ptxconform.packs import cases, sources
from ptxconform.packs.writer import write_pack
from tiny_packs import COMPUTED, COPIES, EMULATED, command, recorded, vector

OTHER = (1, 2, 3, 9)


@pytest.fixture
def bundled(tmp_path, monkeypatch):
    folder = tmp_path / "vectors"
    monkeypatch.setattr(sources, "bundled_folder", lambda: folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(sources.VARIABLE, raising=False)
    write_pack(folder / "computed", COMPUTED, [vector(), vector("mov.u32")])
    return folder


def golden(form="mov.b32", named=()):
    return Goldens(sources.open_sources(named)).of(form)


def verdict(vector, *words):
    data = struct.pack(f"<{len(words)}I", *words)
    return judge(vector, lambda launch: data + launch.output[len(data) :]).verdict


def test_a_recording_takes_precedence_and_shows_in_coverage(bundled, capsys):
    write_pack(bundled / "rtx.zip", recorded(), [vector(answers=OTHER)])
    status, printed = command(capsys, "coverage", "mov", "--target", COPIES)
    assert status == 1
    assert "1 contradicted on sm_86" in printed
    assert "1 computed" in printed
    assert "1 exact, 1 wrong" in printed


def test_the_variable_adds_and_the_option_replaces(bundled, tmp_path, monkeypatch):
    write_pack(tmp_path / "card", recorded(), [vector()])
    monkeypatch.setenv(sources.VARIABLE, str(tmp_path / "card"))
    assert (golden().evidence, golden("mov.u32").evidence) == ("recorded on sm_86", "computed")
    assert golden(named=[bundled]).evidence == "computed"


def test_require_evidence(bundled, capsys):
    write_pack(bundled / "card", recorded(), [vector()])
    write_pack(bundled / "h100", recorded("9.0"), [vector("mov.u32")])
    options = "--target", COPIES, "--require-evidence", "sm_86"
    assert command(capsys, "run", "mov.b32", *options)[0] == 0
    status, printed = command(capsys, "run", *options)
    assert status == 1
    assert "mov.u32 is not fully recorded on sm_86" in printed


def test_a_recording_of_some_probes_is_partial(bundled):
    write_pack(bundled / "computed", COMPUTED, [vector(), vector(name="mov.b32[new]", inputs=OTHER)])
    write_pack(bundled / "card", recorded(), [vector()])
    assert (golden().evidence, golden().recorded_on) == ("partly recorded on sm_86", [])


def test_a_recording_in_the_current_folder_is_used_and_the_rest_is_explained(
    bundled, tmp_path, monkeypatch, capsys
):
    local = tmp_path / "project" / "vectors"
    write_pack(local / "rtx3090", recorded(), [vector()])
    write_pack(local / "rehearsal", EMULATED, [vector(answers=OTHER)])
    write_pack(local / "broken", recorded(), [vector("mov.u32")])
    (local / "broken" / "manifest.json").write_text("{")
    monkeypatch.chdir(local.parent)
    status, printed = command(capsys, "run", "mov.b32", "--target", COPIES, "--require-evidence", "sm_86")
    assert status == 0
    assert "vectors/rehearsal is not a recording of a GPU; name it with --vectors" in printed
    assert "the pack vectors/broken is damaged" in printed
    assert "Not used" not in command(capsys, "run", "--target", COPIES, "--vectors", bundled)[1]


def test_a_recording_in_the_current_folder_is_opened_once(bundled, tmp_path, monkeypatch):
    write_pack(tmp_path / "project" / "vectors" / "rtx3090", recorded(), [vector()])
    monkeypatch.chdir(tmp_path / "project")
    opened, open_pack = [], sources.Pack.__init__
    monkeypatch.setattr(
        sources.Pack, "__init__", lambda pack, path: opened.append(path.name) or open_pack(pack, path)
    )
    assert sources.passed_over((), sources.open_sources()) == []
    assert opened == ["rtx3090", "computed"]


def test_conflicting_recordings_are_reported_and_both_stand(bundled, capsys):
    write_pack(bundled / "first", recorded(), [vector(answers=OTHER)])
    write_pack(bundled / "second", recorded(device="Another"), [vector()])
    status, printed = command(capsys, "run", "--target", COPIES, "--strict")
    assert status == 0
    assert "conflict on 1 of its values" in printed
    assert verdict(golden().vectors[0], 1, 2, 3, 5) is Verdict.WRONG


def test_a_stale_recording_of_another_generation_is_replayed_with_care(tmp_path):
    write_pack(tmp_path / "h100", recorded("9.0"), [vector(), vector("mma.x", same_on_other_cards=False)])
    portable, varying = (golden(form, [tmp_path / "h100"]) for form in ("mov.b32", "mma.x"))
    assert (portable.evidence, portable.recorded_on) == ("stale recording", [])
    assert verdict(portable.vectors[0], *OTHER) is Verdict.WRONG
    assert verdict(varying.vectors[0], *OTHER) is Verdict.ALLOWED


def test_an_emulated_pack_is_only_replayed(bundled):
    write_pack(bundled / "fake", EMULATED, [vector()])
    for named in ([], [bundled]):
        with pytest.raises(SuiteError, match="cannot supply expected values"):
            golden(named=named)
    replay = golden(named=[bundled / "fake"])
    assert (replay.evidence, replay.recorded_on) == ("emulated (not evidence)", [])


def test_a_pack_without_its_manifest_is_not_passed_over(bundled):
    (bundled / "computed" / "manifest.json").unlink()
    with pytest.raises(SuiteError, match=r"manifest\.json is missing"):
        golden()


def case(name="mov.b32 (é)", input=(1, 2), expected=(1, 2), **more):
    buffers = {"input": input, "expected": expected}
    body = {"name": name, "gpu": "RTX 3060 (sm_86)", "ptx": "", "grid": [1, 1, 1], "block": [2, 1, 1]}
    body |= {key: struct.pack(f"<{len(words)}I", *words).hex() for key, words in buffers.items()}
    return json.dumps(body | more, ensure_ascii=False)


def cases_in(tmp_path, text, name="cases.jsonl"):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return cases.Cases(tmp_path / name)


@pytest.mark.parametrize("name", ["c.jsonl", "c.jsonl.gz", "C.JSONL"])
@pytest.mark.parametrize("template", ["{0}\n{0}\n", "\ufeff{0}\r\n\r\n\t{0}", "{0}\n{0}\n\0"])
def test_cases_as_people_save_them(tmp_path, template, name):
    cases_in(tmp_path, template.format(case()), name)
    found = golden(named=[tmp_path / name])
    assert (found.evidence, found.recorded_on) == ("outside cases", [])
    assert [verdict(each, 1, 2) for each in found.vectors] == [Verdict.EXACT] * 2


@pytest.mark.parametrize("line", ["{", "[]", '{"name": "x"}', case(grid=[1]), case(name=""), "[" * 100_000])
def test_a_bad_case_is_named_by_its_line(tmp_path, line):
    with pytest.raises(SuiteError, match="line 2"):
        cases_in(tmp_path, f"{case()}\n{line}")


def test_cases_have_a_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MAX_BYTES", 1000)
    with pytest.raises(SuiteError, match="too large"):
        cases_in(tmp_path, " " * 2000, "c.jsonl.gz")


def test_a_deviating_case_allows_other_bits_but_not_silence(tmp_path):
    (deviating,) = cases_in(tmp_path, case(deviates="unlike the manual")).vectors("mov.b32")
    assert (verdict(deviating, 7, 7), verdict(deviating)) == (Verdict.ALLOWED, Verdict.WRONG)


def test_only_the_zero_divisors_of_a_case_are_ungraded(tmp_path):
    (division,) = cases_in(tmp_path, case("div.u32", (6, 0, 6, 3), (0xFFFFFFFF, 2))).vectors("div.u32")
    assert (verdict(division, 0, 2), verdict(division, 0xFFFFFFFF, 3)) == (Verdict.ALLOWED, Verdict.WRONG)


def test_published_cases_load(shared_hardware):
    found = Goldens(sources.open_sources([shared_hardware / "cases"]))
    assert "other" not in {heading.family for heading in found.headings.values()}
    assert "RTX 3060" in found.of("add.f16").vectors[0].origin


@pytest.mark.parametrize("key", ["deviates", "ungraded"])
def test_an_empty_reason_does_not_excuse_a_case(tmp_path, key):
    shape = {"grid": [1, 1, 1], "block": [1, 1, 1]}
    line = {"name": "mov.b32", "ptx": vector().probe.ptx, **shape, "input": "00", "expected": "00", key: ""}
    (tmp_path / "cases.jsonl").write_text(json.dumps(line))
    with pytest.raises(SuiteError, match=f"line 1: .*'{key}' is empty"):
        sources.open_sources([tmp_path / "cases.jsonl"])
