"""The recordings that ship, held against today's probes and oracle."""

from collections import Counter
from functools import cache

import stored
from ptxconform.evidence.goldens import Goldens
from ptxconform.model.agreement import Agreement
from ptxconform.model.architecture import SM_86
from ptxconform.packs.reader import Pack
from ptxconform.packs.sources import bundled_folder, bundled_sources
from tiny_packs import command


@cache
def goldens():
    """What each form's recordings show for sm_86. The vectors are dropped, since they would fill the memory."""
    bundled = Goldens(bundled_sources())
    found = {}
    for form in bundled.headings:
        found[form] = bundled.of(form, SM_86)
        found[form].vectors.clear()
    return found


def test_the_recordings_are_as_the_cards_left_them_and_the_oracle_explains_them():
    assert Pack(bundled_folder() / "h200").checksum.startswith("8083186db844")
    for problem in ("contradictions", "stale", "conflicts"):
        assert [each for golden in goldens().values() for each in getattr(golden, problem)] == []
    excused = {agreement: [] for agreement in Agreement}
    for form, golden in goldens().items():
        excused[golden.agreement["sm_90"]].append(form)
    assert excused[Agreement.COMPILER_FAULT] == ["ld.param::func.b128", "st.global.f32"]
    opcodes = Counter(stored.pack().headings[form].opcode for form in excused[Agreement.OTHER_GENERATION])
    assert set(opcodes) == {"mma", "mma.sp", "wmma.mma", "%nwarpid"}


def test_strict_holds_approximate_forms_to_the_cards_bits(tmp_path, capsys, monkeypatch):
    rows = Pack(bundled_folder() / "h200").attachment("sfu-rows")["tanh"]
    (tmp_path / "rows.json").write_text(f'{{"tanh": {[[c0 + (1 << 18), c1, c2] for c0, c1, c2 in rows]}}}')
    assert command(capsys, "run", "tanh.approx.f32", "--strict")[0] == 0
    monkeypatch.setenv("PTXEMU_SFU_ROWS", str(tmp_path / "rows.json"))
    assert command(capsys, "run", "tanh.approx.f32")[0] == 0
    status, printed = command(capsys, "run", "tanh.approx.f32", "--strict")
    assert (status, "answers: recorded on sm_90" in printed) == (1, True)


def test_the_emulator_has_hoppers_bits_where_generations_differ(capsys):
    forms = (
        "%nwarpid",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
        "mma.*m16n8k32*satfinite.s32.s8.s8*",
    )
    status, printed = command(
        capsys, "run", *forms, "--arch", "sm_90", "--require-evidence", "sm_90", "--strict"
    )
    assert (status, "allowed" in printed) == (0, False)
