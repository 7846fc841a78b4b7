"""Kernels of the kind that people write, as nvcc and NVRTC compile them, agree with NumPy."""

from functools import cache

import numpy as np
import pytest

from cuda_cases import CASES
from cuda_compilers import BUILDS, module_of

FAST_MATH_TOLERANCE = 1e-5
"""Relative and absolute, for results that are not exact anyway."""


def parameter(case, *rest, quick):
    return pytest.param(
        case, *rest, id="-".join([case.__name__, *rest]), marks=[] if quick else pytest.mark.slow
    )


def is_quick(source, build):
    return build == "O3" or (
        source in ("language", "maths") and build in ("O3-unfused", "G-unfused", "nvrtc")
    )


@cache
def results(case, build):
    return list(case(module_of(CASES[case], build), np.random.default_rng(86)))


@pytest.mark.parametrize(
    ("case", "build"),
    [parameter(case, build, quick=is_quick(CASES[case], build)) for case in CASES for build in BUILDS],
)
def test_kernel_agrees_with_numpy(case, build):
    for actual, expected, relative, absolute, survives_fast_math in results(case, build):
        if not (relative or absolute):
            np.testing.assert_array_equal(actual, expected)
        elif build != "fast-math":
            np.testing.assert_allclose(actual, expected, relative, absolute)
        elif survives_fast_math:
            np.testing.assert_allclose(
                actual, expected, FAST_MATH_TOLERANCE, max(absolute, FAST_MATH_TOLERANCE)
            )


@pytest.mark.parametrize(
    "case", [parameter(case, quick=is_quick(CASES[case], "G-unfused")) for case in CASES]
)
def test_optimised_and_debug_builds_give_the_same_bits_without_fused_multiply_add(case):
    optimised, debug = (
        [result.actual.tobytes() for result in results(case, build)] for build in ("O3-unfused", "G-unfused")
    )
    assert optimised == debug
