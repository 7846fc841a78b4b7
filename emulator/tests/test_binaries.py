"""The PTX inside fatbins and cubins."""

import ctypes
import mmap
import random
import shutil
import subprocess

import pytest

from binary_images import CUBIN, LZ4, SPECIFIC, ZSTD, cubin, entry, fatbin
from cuda_compilers import TOOLKIT
from ptxemu import profiles
from ptxemu.dropin.gpu.binaries import MAX_IMAGE_BYTES, MAX_PARTS, image_at, ptx_in
from ptxemu.dropin.gpu.code import Code
from ptxemu.dropin.gpu.setup import Card, Setup
from ptxemu.dropin.gpu.status import DriverError, Status

TEXT = b".version 7.8\n.target sm_86\n" * 10
SETUP = Setup(driver=(13, 5), cards=[Card(0, (8, 6), "test")], profile=profiles.SM_86)


def refusal(call, *arguments):
    with pytest.raises(DriverError) as caught:
        call(*arguments)
    return caught.value.status, caught.value.reason


@pytest.mark.parametrize("flags", [0, LZ4, ZSTD])
def test_an_entry_is_decompressed(flags):
    assert ptx_in(fatbin(entry(TEXT, 86, flags)), 86) == TEXT
    assert ptx_in(fatbin(entry(cubin(TEXT), 86, flags, CUBIN)), 86) == TEXT


@pytest.mark.parametrize(
    ("device", "chosen"),
    [(75, b"52"), (80, b"80"), (86, b"cubin"), (89, b"cubin"), (90, b"90a"), (100, b"80")],
)
def test_the_newest_code_that_suits_is_chosen(device, chosen):
    image = fatbin(
        entry(cubin(b"hidden by PTX"), 80, kind=CUBIN),
        entry(b"80", 80),
        entry(b"52", 52),
        entry(cubin(b"cubin"), 86, kind=CUBIN),
        entry(cubin(), 89, kind=CUBIN),
        entry(b"90a", 90, SPECIFIC),
        entry(b"not PTX", 75, kind=8),
    )
    assert ptx_in(image, device) == chosen


@pytest.mark.parametrize(
    ("image", "status", "words"),
    [
        (cubin(), Status.NO_BINARY_FOR_GPU, "Add -lineinfo"),
        (cubin(TEXT, architecture=75), Status.NO_BINARY_FOR_GPU, "is for sm_75, and the device is sm_86"),
        (
            fatbin(entry(cubin(), 86, kind=CUBIN), entry(TEXT, 90)),
            Status.NO_BINARY_FOR_GPU,
            "It holds sm_86, compute_90. Add -gencode arch=compute_86,code=compute_86",
        ),
        (fatbin(entry(TEXT, 86))[:-1], Status.INVALID_IMAGE, "fatbin is damaged"),
        (cubin(TEXT)[:100], Status.INVALID_IMAGE, "cubin is damaged"),
        (fatbin(entry(TEXT, 86, LZ4, claimed=9)), Status.INVALID_IMAGE, "compute_86 entry is damaged"),
        (fatbin(entry(TEXT, 86, ZSTD, claimed=9)), Status.INVALID_IMAGE, "does not decompress to 9 bytes"),
        (fatbin(entry(TEXT, 86, ZSTD, claimed=MAX_IMAGE_BYTES + 1)), Status.INVALID_IMAGE, "the limit is"),
        (fatbin(entry(b"", 86) * MAX_PARTS), Status.INVALID_IMAGE, "65,536 entries or more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_why(image, status, words):
    found, reason = refusal(ptx_in, image, 86)
    assert found == status
    assert words in reason


def test_a_size_that_runs_past_mapped_memory_is_refused():
    with mmap.mmap(-1, mmap.PAGESIZE) as page:
        page[:16] = fatbin()[:8] + (MAX_IMAGE_BYTES - 16).to_bytes(8, "little")
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        assert refusal(lambda: ptx_in(image_at(address), 86))[0] == Status.INVALID_IMAGE


def test_damage_is_never_anything_but_a_refusal():
    chance, refused = random.Random(0), 0
    images = [cubin(TEXT, TEXT), fatbin(entry(TEXT, 86, LZ4)), fatbin(entry(cubin(TEXT), 86, ZSTD, CUBIN))]
    for image in map(bytearray, images * 300):
        for _ in range(3):
            image[chance.randrange(4, len(image))] = chance.choice([0, 1, 0x80, 0xFF])
        try:
            ptx_in(bytes(image), 86)
        except DriverError as error:
            refused += bool(error.reason)
    assert refused > 300


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "-fatbin",
        "-fatbin --compress-mode=speed",
        "-fatbin --compress-mode=none",
        "-fatbin -code=sm_86 -lineinfo -Xfatbin -compress-all",
        "-cubin -lineinfo",
        "-cubin -G -rdc=true",
    ],
)
def test_what_nvcc_writes_loads(tmp_path, options):
    if not (TOOLKIT / "bin/nvcc").exists() or not shutil.which("g++"):
        pytest.skip("this needs the nvidia-cuda-nvcc wheel, and g++ as its host compiler")
    (tmp_path / "k.cu").write_text('__managed__ int m; extern "C" __global__ void k() { m++; }')
    architecture = "-arch=compute_86" if "-code" in options else "-arch=sm_86"
    subprocess.run(
        [TOOLKIT / "bin/nvcc", architecture, *options.split(), "k.cu", "-o", "image"],
        cwd=tmp_path,
        check=True,
    )
    held = ctypes.create_string_buffer((tmp_path / "image").read_bytes())
    code = Code(image_at(ctypes.addressof(held)), SETUP, 0)
    assert (list(code.kernels), [variable.name for variable in code.managed]) == (["k"], ["m"])
