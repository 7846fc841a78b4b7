"""How each kernel in kernels/ is run, and what NumPy says of its results.

A case takes the module and a random generator, and yields each result beside what it should be.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

import ptxemu

launch = partial(
    ptxemu.launch, timeout=300
)  # so that a scheduler that starves a thread fails, and does not hang

CASES = {}
"""Each case, with the source that holds its kernel."""


class Result(NamedTuple):
    actual: np.ndarray
    expected: object
    relative: float = 0
    absolute: float = 0
    survives_fast_math: bool = True


def case(source):
    def register(function):
        CASES[function] = source
        return function

    return register


def integers(random, count, dtype=np.int32):
    return random.integers(-1000, 1000, count).astype(dtype)


def per_group(values, size, function):
    return np.repeat(function(values.reshape(-1, size), axis=1), size)


@case("cub")
def warp_scan_and_sum(module, random):
    values, scanned, sums = integers(random, 256), np.zeros(256, np.int32), np.zeros(32, np.int32)
    launch(module, values, scanned, sums, kernel="warp_scan_and_sum", grid=2, block=128)
    yield Result(scanned, values.reshape(-1, 32).cumsum(1).ravel())
    yield Result(sums, values.reshape(-1, 8).sum(1))


@case("cub")
def block_scan(module, random):
    values, out = random.integers(-(2**50), 2**50, (3, 512)), np.zeros((3, 512), np.int64)
    launch(module, values, out, kernel="block_scan", grid=3, block=128)
    yield Result(out, values.cumsum(1) - values)


@case("cub")
def block_sum(module, random):
    values, out = random.random(300, np.float32), np.zeros(3, np.float32)
    launch(module, values, out, 300, kernel="block_sum", grid=3, block=128)
    yield Result(out, np.add.reduceat(values.astype(float), [0, 128, 256]), relative=1e-6)


@case("cub")
def radix_sort(module, random):
    values = ((integers(random, (2, 512)) + 0.5) / 7).astype(np.float32)
    keys, order = values.copy(), np.zeros((2, 512), np.int32)
    launch(module, keys, order, kernel="radix_sort", grid=2, block=128)
    yield Result(keys, np.sort(values))
    yield Result(order, np.argsort(values, kind="stable"))


@case("cub")
def look_back_scan(module, random):
    tiles = 40  # more than a warp can watch at once
    values = integers(random, tiles * 512, np.uint32)
    data, words = values.copy(), np.zeros(tiles, np.uint64)
    launch(module, data, words, np.zeros(1, np.int32), kernel="look_back_scan", grid=tiles, block=128)
    yield Result(data, values.cumsum(dtype=np.uint32))


@case("groups")
def tiles(module, random):
    values, (sums, scans, maxima) = integers(random, 128), np.zeros((3, 128), np.int32)
    launch(module, values, sums, scans, maxima, kernel="tiles", grid=2, block=64)
    yield Result(sums, per_group(values, 16, np.sum))
    yield Result(scans, values.reshape(-1, 8).cumsum(1).ravel())
    yield Result(maxima, per_group(values, 32, np.max))


@case("groups")
def compact(module, random):
    values, out, count = integers(random, 128), np.zeros(128, np.int32), np.zeros(1, np.int32)
    launch(module, values, out, count, kernel="compact", grid=2, block=64)
    yield Result(np.sort(out[: count[0]]), np.sort(values[values > 0]))


@case("groups")
def sum_by_label(module, random):
    values, out = integers(random, (2, 32)), np.zeros((2, 32), np.int32)
    launch(module, values, out, kernel="sum_by_label", block=64)
    alike = values[:, :, None] % 4 == values[:, None, :] % 4
    yield Result(out, (alike * values[:, None, :]).sum(2))


@case("groups")
def reverse_through_shared(module, random):
    values = integers(random, (2, 96))
    data = values.copy()
    launch(module, data, kernel="reverse_through_shared", grid=2, block=96, shared=4 * 96)
    yield Result(data, values[:, ::-1])


@case("groups")
def grid_steps(module, random):
    expected = integers(random, 5 * 64, np.uint32)
    data = expected.copy()
    launch(module, data, 3, kernel="grid_steps", grid=5, block=64, cooperative=True)
    for _ in range(3):
        expected = 3 * expected + np.roll(expected, -101)
    yield Result(data, expected)


@case("matrices")
def pipelined_gemm(module, random):
    a, b = random.random((32, 80), np.float32), random.random((80, 48), np.float32)
    c = np.zeros((32, 48), np.float32)
    launch(module, a, b, c, 48, 80, kernel="pipelined_gemm", grid=(3, 2), block=(16, 16))
    yield Result(c, a.astype(float) @ b, relative=2e-6)


@case("matrices")
def wmma_gemm(module, random):
    a, b = random.random((32, 64)).astype(np.float16), random.random((48, 64)).astype(np.float16)
    c = random.random((32, 48), np.float32)
    expected = 0.3 * (c + a.astype(float) @ b.T)
    launch(module, a, b, c, 48, 64, 0.3, kernel="wmma_gemm", grid=2, block=96)
    yield Result(c, expected, relative=2e-6)


@case("matrices")
def attention(module, random):
    (q, k, v), out = random.normal(size=(3, 12, 64)).astype(np.float16), np.zeros((12, 64), np.float16)
    launch(module, q, k, v, out, kernel="attention", grid=3, block=(32, 4))
    weights = np.tril(np.exp(q.astype(float) @ k.T / 8))
    yield Result(out, weights / weights.sum(1, keepdims=True) @ v, absolute=5e-3)


def library_functions(module, random, kernel, dtype, decades):
    """Within 5 ulp. With --use_fast_math a single's sine of a large number means nothing, so it is left out."""
    large = (random.normal(size=64) * 10.0 ** random.uniform(0, decades, 64)).astype(dtype)
    small = (random.uniform(0.5, 9, 64) * random.choice([-1, 1], 64)).astype(dtype)
    out = np.zeros((18, 64), dtype)
    launch(module, large, small, out, kernel=kernel, grid=2, block=32)
    x, y = large.astype(float), small.astype(float)
    expected = [np.sin(x), np.cos(x), np.tan(x), np.log(abs(x)), np.sqrt(abs(x)), np.cbrt(x), np.fmod(x, y)]
    expected += [np.arctan2(y, x), x / y, np.exp(y), np.tanh(y), np.sinh(y), np.expm1(y)]
    expected += [list(map(math.erf, y)), np.hypot(x, y), abs(y) ** y, np.rint(y), np.arcsinh(x)]
    for index, row in enumerate(expected):
        survives = dtype is np.float64 or index > 2
        yield Result(out[index], row, relative=5 * np.finfo(dtype).eps, survives_fast_math=survives)


@case("maths")
def singles(module, random):
    return library_functions(module, random, "singles", np.float32, 36)


@case("maths")
def doubles(module, random):
    return library_functions(module, random, "doubles", np.float64, 300)


@case("maths")
def wide_integers(module, random):
    a, b = random.integers(-(2**63), 2**63, 32), random.integers(2**40, 2**62, 32) >> np.arange(32)
    out = np.zeros((7, 32), np.int64)
    launch(module, a, b, out, kernel="integers", block=32)

    def answers(x, y):
        sign, ones = (-1 if x < 0 else 1), (x % 2**64).bit_count()
        quotient, remainder = divmod(abs(x), y)
        zeros = 64 - y.bit_length()
        return sign * quotient, sign * remainder, x * y >> 64, ones, zeros, sign * (abs(x) // 7), x * x % y

    yield Result(out.T, list(map(answers, a.tolist(), b.tolist())))


@case("language")
def structs_by_value(module, random):
    affine = np.dtype([("tag", "i1"), ("scale", "f8"), ("offsets", "3i2"), ("out", "u8")], align=True)
    first, second = np.array([(-6, 0.5, (1, -2, 3), 0), (9, 4, (100, 200, -300), 0)], affine)
    out, i = np.zeros(32), np.arange(32)
    launch(module, first, second, out, True, kernel="by_value", block=32)
    yield Result(out, -(4.5 * i + np.array([101, 198, -297])[i % 3] + (i - 6) % 256))


@case("language")
def virtual_calls(module, random):
    out, i = np.zeros(40, np.int32), np.arange(40)
    launch(module, out, kernel="dispatch", block=40)
    yield Result(out, np.where(i % 3, i * i, i * (i + 1) // 2) * np.where(i % 2, -1, 2))


@case("language")
def recursion(module, random):
    numbers, values = np.zeros(12, np.int32), integers(random, (12, 8))
    rows = values.copy()
    launch(module, numbers, rows, kernel="recursion", block=12)
    yield Result(numbers, [0, 1, 1, 2, 3, 5, 8, 13, 21, 0, 1, 1])
    yield Result(rows, np.sort(values))


@case("language")
def tables(module, random):
    out = np.zeros((3, 6), np.int32)
    launch(module, out, kernel="tables", block=18)
    yield Result(out[0], [2, ord("o"), 5, 3 << 8, 0b0010_0000, -1])
    yield Result(out[1], [3, 2 * ord("w"), 0, 9 << 8, 0b0101_0000, -1])
    yield Result(out[2], [5, ord("e"), 5, 15 << 8, 0b0000_1000, -1])


@case("language")
def inline_assembly(module, random):
    out = np.zeros(16, np.uint32)
    launch(module, out, kernel="assembly", block=16)
    yield Result(out - 800, [0, 0, 1, 7, 2, 5, 8, 16, 3, 19, 6, 14, 9, 9, 17, 17])


@case("language")
def atomics(module, random):
    values, histogram = integers(random, 192), np.zeros(16, np.uint32)
    highest, total, largest = np.zeros(1, np.int32), np.zeros(1), np.zeros(1, np.float32)
    launch(module, values, histogram, highest, total, largest, kernel="atomics", grid=3, block=64)
    yield Result(histogram, np.bincount(values & 15))
    yield Result(np.concatenate([highest, total, largest]), [values.max(), values.sum(), values.max()])


@case("language")
def spin_lock(module, random):
    lock, total = np.zeros((2, 1), np.int32)
    launch(module, lock, total, kernel="spin_lock", grid=2, block=64)
    yield Result(total, [2 * sum(range(0, 64, 8))])


@case("language")
def templates(module, random):
    for mangled, side, dtype, width in (("c", 4, "i1", 1), ("d", 8, "f8", 1), ("6float4", 16, "f4", 4)):
        values = integers(random, (side, side, width), dtype)
        matrix = values.copy()
        launch(module, matrix, kernel=f"_Z9transposeI{mangled}Li{side}EEvPT_", block=(side, side))
        yield Result(matrix, values.swapaxes(0, 1))
