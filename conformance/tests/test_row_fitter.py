"""The fitter sees only outputs. Its rows are right if the emulator gives the same outputs with them."""

import json
import lzma
from base64 import b64decode
from importlib import resources

import numpy as np
import pytest

import stand_in
from ptxconform.errors import SuiteError
from ptxconform.model.probe import Launch
from ptxconform.recording import sfu, sfu_fit
from ptxconform.targets.base import LaunchError
from ptxconform.targets.emulator import Emulator

ROWS = "PTXEMU_SFU_ROWS"
RANDOM_OPERANDS = np.random.default_rng(1).integers(0, 1 << 32, 1 << 14, np.uint32)


def outputs(function, rows):
    """On every operand that reaches those rows, and on others of every sign and size."""
    run, found = Emulator().run, []

    def apply(operands):
        data = operands.astype("<u4").tobytes()
        found.append(
            run(Launch(sfu._kernel(function.form), (len(operands) // 256, 1, 1), (256, 1, 1), 0, data, data))
        )
        return np.frombuffer(found[-1], "<u4")

    for row in rows:
        function.bounds(row, apply)
    apply(RANDOM_OPERANDS)
    return found


@pytest.fixture
def true_rows(monkeypatch):
    """Those that the emulator computes with."""
    monkeypatch.delenv(ROWS, raising=False)
    return json.loads(resources.files("ptxemu.numeric").joinpath("sfu-rows.json").read_text())


def test_the_squarer():
    squares = sfu_fit.squares()
    assert (squares[[0x3FF, 0x15555, 0x1FFFF]].tolist(), squares.sum()) == ([0, 14562, 32759], 1431339008)


@pytest.mark.parametrize("name", sfu.FUNCTIONS)
def test_the_first_and_last_rows_are_recovered(true_rows, tmp_path, monkeypatch, name):
    function = sfu.FUNCTIONS[name]
    chosen, rows = (0, function.rows - 1), true_rows[name]
    wanted = outputs(function, chosen)
    assert len(rows) == function.rows
    for row in chosen:
        rows[row] = sfu.measure(function, row, Emulator().run)
    (tmp_path / "rows.json").write_text(json.dumps({name: rows}))
    monkeypatch.setenv(ROWS, str(tmp_path / "rows.json"))
    assert outputs(function, chosen) == wanted


@pytest.mark.slow
@pytest.mark.parametrize("name", sfu.FUNCTIONS)
def test_record_recovers_every_row(true_rows, tmp_path, monkeypatch, name):
    function = sfu.FUNCTIONS[name]
    wanted = outputs(function, range(function.rows))
    status, printed = stand_in.ptxconform("record", function.form, "--jobs", 1, "--out", tmp_path / "pack")
    assert status == 0
    assert f"tables were measured for: {name}" in printed
    monkeypatch.setenv(ROWS, str(tmp_path / "pack" / "sfu-rows.json"))
    assert outputs(function, range(function.rows)) == wanted


def test_another_algorithm_fits_no_row_and_its_results_are_kept():
    def correctly_rounded(launch):
        return np.sqrt(np.frombuffer(launch.input, np.float32)).tobytes()

    misfit = sfu.measure(sfu.FUNCTIONS["sqrt"], 64, correctly_rounded)
    results = np.frombuffer(lzma.decompress(b64decode(misfit.results)), np.uint32).cumsum(dtype=np.uint32)
    assert (len(results), results[:1].view(np.float32)[0]) == (1 << 17, np.sqrt(np.float32(2)))


@pytest.mark.parametrize("name", sfu.FUNCTIONS)
def test_noise_fits_no_row(name):
    def noise(launch):
        return np.random.default_rng(0).bytes(len(launch.output))

    assert isinstance(sfu.measure(sfu.FUNCTIONS[name], 1, noise), sfu.Misfit)


def test_a_kernel_that_writes_nothing_is_not_fitted():
    with pytest.raises(LaunchError, match="changed between runs"):
        sfu.measure(sfu.FUNCTIONS["rcp"], 0, lambda launch: launch.output)


@pytest.mark.parametrize(("arch", "capability"), [("", "8.6"), ("sm_90", "9.0")])
def test_reports_name_the_emulated_card(monkeypatch, arch, capability):
    monkeypatch.setenv("PTXEMU_ARCH", arch)
    assert Emulator().identity().details == {"compute_capability": capability}


@pytest.mark.parametrize("variable", [ROWS, "PTXEMU_ARCH"])
def test_a_bad_setting_stops_a_run_before_it_starts(tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, str(tmp_path / "absent"))
    with pytest.raises(SuiteError, match=variable):
        Emulator().identity()
