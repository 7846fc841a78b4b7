"""Launches whose answers were measured on sm_86 cards by other projects."""

import gzip
import json

import numpy as np
import pytest

import ptxemu


def wrong_cases(path, every=1):
    with gzip.open(path, "rt") as lines:
        cases = [json.loads(line) for line in lines][::every]
    assert cases
    wrong = []
    for case in cases:
        expected = bytes.fromhex(case["expected"])
        given = np.frombuffer(bytearray.fromhex(case["input"]), np.uint8)
        output = np.zeros(len(expected), np.uint8)
        try:
            ptxemu.launch(
                case["ptx"], given, output, grid=case["grid"], block=case["block"], shared=case["shared"]
            )
        except ptxemu.Error as error:
            wrong.append(f"{case['name']}: {error}")
            continue
        if output.tobytes() != expected:
            wrong.append(case["name"])
    return wrong


@pytest.mark.parametrize(
    "name", ["scalar", "half", "forms", "approx", "warp", "memory", "video", "mma", "tensor-a2"]
)
@pytest.mark.parametrize(
    ("engine", "every"), [("numpy", 1), ("native", 9), pytest.param("native", 1, marks=pytest.mark.slow)]
)
def test_bit_exact(name, engine, every, shared_hardware, monkeypatch):
    monkeypatch.setenv("PTXEMU_ENGINE", engine)
    assert wrong_cases(shared_hardware / "cases" / f"{name}.jsonl.gz", every) == []
