"""The stand-in driver's names and statuses, held against the headers of the installed toolkit."""

import re
from collections import defaultdict

import pytest

from cuda_compilers import TOOLKIT
from ptxemu.dropin.driver import CALLS, names
from ptxemu.dropin.gpu.setup import NEWEST_DRIVER
from ptxemu.dropin.gpu.status import Status

NEWEST = 1000 * NEWEST_DRIVER[0] + 10 * NEWEST_DRIVER[1]
PARTS = ("", "GL", "EGL", "VDPAU")


def header(name):
    if not (TOOLKIT / "include/cuda.h").exists():
        pytest.skip("this needs the headers of the nvidia-cuda-runtime wheel")
    return (TOOLKIT / "include" / name).read_text(errors="replace")


def symbols_in(text):
    """Those that are declared, and those that a macro puts in a declared name's place."""
    symbols = set(re.findall(r"CUresult\s+CUDAAPI\s+(cu\w+)\s*\(", text))
    for kind, name in re.findall(r"#\s*define\s+cu\w+\s+(?:__CUDA_API_(PT..)\()?(cu\w+)", text):
        symbols |= {name, f"{name}_{kind.lower()}"} if kind else {name}
    return symbols


def symbols_by_header():
    """The typedefs give a function's releases but not its symbols. Both go in the same order."""
    symbols, releases = defaultdict(list), defaultdict(list)
    for symbol in sorted(symbols_in("".join(header(f"cuda{part}.h") for part in PARTS))):
        function, _, stream = re.fullmatch(r"(.*?)(_v\d)?(_pt..)?", symbol).groups("")
        symbols[function, stream].append(symbol)
    typedefs = "".join(header(f"cuda{part}Typedefs.h") for part in (*PARTS, "Profiler"))
    for function, release, stream in set(re.findall(r"\*PFN_(cu\w+?)_v(\d+)(_pt..)?\)", typedefs)):
        releases[function, stream].append(int(release))
    return {
        symbol: release
        for key, listed in releases.items()
        for symbol, release in zip(symbols[key] or ["".join(key)], sorted(listed), strict=True)
    }


def test_every_symbol_of_the_headers_is_exported_with_its_release():
    expected = {symbol: since for symbol, since in symbols_by_header().items() if since <= NEWEST}
    installed = int(re.search(r"#define CUDA_VERSION (\d+)", header("cuda.h"))[1])
    assert {symbol: since for symbol, since in names.SINCE.items() if since <= installed} == expected
    assert set(CALLS) == set(names.SINCE)


def test_a_function_is_implemented_in_all_its_variants_or_in_none():
    missing = {symbol for symbol, call in CALLS.items() if call.function is names.not_implemented}
    implemented = {names.function_of(symbol) for symbol in CALLS.keys() - missing}
    assert {symbol for symbol in missing if names.function_of(symbol) in implemented} == set()


def test_every_status_has_its_number_and_words_of_its_own():
    listed = re.findall(r"^\s+CUDA_(?:ERROR_(\w+)|SUCCESS)\s+= (\d+)", header("cuda.h"), re.MULTILINE)
    assert len(listed) > 90
    for name, number in listed:
        assert Status(int(number)).name == (name or "SUCCESS")
    assert len({status.words for status in Status}) == len(Status)
