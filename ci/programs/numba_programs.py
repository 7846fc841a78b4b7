"""Programs in numba. Each has the rows, the launch and the answer of the CUDA source of its name."""

from collections.abc import Callable, Iterator
from functools import partial

from numba import cuda, float32, int32, types, uint32, uint64


def histogram(rows, out):
    bins = cuda.shared.array(64, uint32)
    t, row = cuda.threadIdx.x, cuda.blockIdx.x
    if t < 64:
        bins[t] = 0
    cuda.syncthreads()
    for i in range(t, 512, cuda.blockDim.x):
        cuda.atomic.add(bins, rows[row * 512 + i] % 61, 1)
    cuda.syncthreads()
    if t < 64:
        out[row * 64 + t] = bins[t]


def prefix_sum(rows, out):
    sums = cuda.shared.array(128, uint32)
    t, total = cuda.threadIdx.x, rows[cuda.grid(1)]
    for level in range(7):
        sums[t] = total
        cuda.syncthreads()
        if t >= 1 << level:
            total += sums[t - (1 << level)]
        cuda.syncthreads()
    out[cuda.grid(1)] = total


def bitonic_sort(rows, out):
    keys = cuda.shared.array(128, int32)
    t = cuda.threadIdx.x
    keys[t] = rows[cuda.grid(1)]
    for level in range(1, 8):
        for bit in range(level - 1, -1, -1):
            cuda.syncthreads()
            other = t ^ 1 << bit
            if other > t and (keys[t] > keys[other]) == (t >> level & 1 == 0):
                keys[t], keys[other] = keys[other], keys[t]
    cuda.syncthreads()
    out[cuda.grid(1)] = keys[t]


def gemm_f32(rows, out):
    a, b = cuda.shared.array((16, 17), float32), cuda.shared.array((16, 17), float32)
    x, y, matrices = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.z * 4096
    row, column, total = cuda.blockIdx.y * 16, cuda.blockIdx.x * 16, float32(0)
    for start in range(0, 64, 16):
        a[y, x] = rows[matrices + (row + y) * 64 + start + x]
        b[y, x] = rows[matrices + 2048 + (column + y) * 64 + start + x]
        cuda.syncthreads()
        for i in range(16):
            total += a[y, i] * b[x, i]
        cuda.syncthreads()
    out[cuda.blockIdx.z * 1024 + (row + y) * 32 + column + x] = total


def collatz(rows, out):
    n, steps = types.int64(rows[cuda.grid(1)]), 0
    while n != 1 and steps < 60:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    out[cuda.grid(1)] = steps


def modular_power(rows, out):
    at = cuda.blockIdx.x * 192 + cuda.threadIdx.x
    power, square, rest, modulus = (
        uint64(1),
        uint64(rows[at]),
        types.int64(rows[at + 64]),
        uint64(rows[at + 128]),
    )
    while rest:
        if rest & 1:
            power = power * square % modulus
        square = square * square % modulus
        rest >>= 1
    out[cuda.grid(1)] = power


PROGRAMS = {
    histogram: uint32,
    prefix_sum: uint32,
    bitonic_sort: int32,
    gemm_f32: float32,
    collatz: uint32,
    modular_power: uint32,
}


def compiled(kernel: Callable[..., None], element: types.Type) -> tuple[str, dict[str, object]]:
    pointer = types.CPointer(element)
    ptx, _ = cuda.compile_ptx(kernel, (pointer, pointer), cc=(8, 6), lineinfo=True)
    return ptx.rstrip("\0"), {}


def builds() -> Iterator[tuple[str, Callable[[], tuple[str, dict[str, object]]]]]:
    for kernel, element in PROGRAMS.items():
        yield f"{kernel.__name__}.numba", partial(compiled, kernel, element)
