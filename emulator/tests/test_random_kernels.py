"""Every engine gives the same bits, or the same fault, for seeded random kernels."""

import numpy as np
import pytest

import ptxemu
from random_kernels import WORDS, random_kernel

QUICK, ALL = 8, 200


def outcome(seed):
    ptx, grid, block = random_kernel(seed)
    given = np.random.default_rng(seed).integers(0, 1 << 32, grid * block * WORDS, np.uint32)
    output, counters = np.zeros_like(given), np.zeros(4, np.uint32)
    try:
        ptxemu.launch(ptx, output, given, counters, grid=grid, block=block, timeout=120)
    except ptxemu.Fault as fault:
        assert seed % 4 == 2, fault
        return str(fault)
    assert output.any()
    return output.tolist(), counters.tolist()


@pytest.mark.parametrize(
    "seed", [*range(QUICK), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(QUICK, ALL))]
)
def test_the_engines_agree(monkeypatch, seed):
    outcomes = []
    for engine in ("numpy", "native", "fused"):
        monkeypatch.setenv("PTXEMU_ENGINE", engine)
        outcomes.append(outcome(seed))
    assert outcomes[1] == outcomes[0]
    assert outcomes[2] == outcomes[0]
