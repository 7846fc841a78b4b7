"""The emulator's sweeps, against digests that a C program makes with the CPU's own half conversions."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ptxconform.packs.writer import write_pack
from ptxconform.sweep import recorded
from ptxconform.sweep.kernel import sweep_of
from tiny_packs import COMPUTED, command

FORMS = ["min.f16", "add.rn.f16", "mul.rn.f16", "cvt.rn.f16.f32"]
# Zeros, subnormals, one, overflow, infinities and NaNs, as the first of two f16 or as the top of an f32.
HIGH_HALVES = (0x0000, 0x0400, 0x3300, 0x3880, 0x3C00, 0x477C, 0x7BFE, 0x7F7E, 0x8000, 0xB600, 0xFBFE)


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    processor = Path("/proc/cpuinfo")
    if not (shutil.which("cc") and processor.exists() and "f16c" in processor.read_text()):
        pytest.skip("this needs a C compiler and a CPU with F16C")
    folder, source = tmp_path_factory.mktemp("f16c"), Path(__file__).with_name("f16c_digests.c")
    subprocess.run(["cc", "-O2", "-mf16c", "-shared", "-fPIC", "-o", folder / "f16c.so", source], check=True)
    library = ctypes.CDLL(str(folder / "f16c.so"))

    def digest(form, chunk):
        sums = np.zeros(2, np.uint64)
        library.digest(FORMS.index(form), chunk.start // 1024, len(chunk) // 1024, sums.ctypes)
        return sums

    def pack(forms, chunks):
        entries = {
            form: recorded.entry(sweep_of(form), {chunk: digest(form, chunk) for chunk in chunks})
            for form in forms
        }
        return write_pack(
            folder / "pack", COMPUTED, [], {recorded.ATTACHMENT: recorded.attachment(entries)}
        ).name

    return pack


def test_the_edges_of_each_range(digests, capsys):
    pack = digests(FORMS, [range(high << 16, high + 4 << 16) for high in HIGH_HALVES])
    status, printed = command(capsys, "sweep", *FORMS, "--vectors", pack, "--strict", "-j1")
    assert status == 0, printed
    for form in FORMS:
        assert f"exact        {form}  2,883,584 of 4,294,967,296 inputs" in printed


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_input(form, digests, capsys):
    pack = digests([form], sweep_of(form).chunks())
    status, printed = command(capsys, "sweep", form, "--vectors", pack, "--strict")
    assert status == 0, printed
    assert f"exact        {form}  all 4,294,967,296 inputs" in printed
