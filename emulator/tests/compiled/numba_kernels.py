"""Writes numba_*.ptx. Run it from this folder, with numba-cuda installed; it needs no GPU."""

import math
from pathlib import Path

from numba import cuda, float32, float64, int32, int64


def histogram(values, counts):
    bins = cuda.shared.array(8, int32)
    if cuda.threadIdx.x < 8:
        bins[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        cuda.atomic.add(bins, values[i] // 3 % 8, 1)
    cuda.syncthreads()
    if cuda.threadIdx.x < 8:
        cuda.atomic.add(counts, cuda.threadIdx.x, bins[cuda.threadIdx.x])


def decay(values, rate):
    i = cuda.grid(1)
    if i < len(values):
        values[i] = math.exp(-rate * values[i])
    if i == 1:
        print("thread", i, "has rate", rate)


for kernel, signature in ((histogram, (int64[::1], int32[::1])), (decay, (float32[:], float64))):
    ptx, _ = cuda.compile_ptx(kernel, signature, cc=(8, 6), lineinfo=True)
    Path(f"numba_{kernel.__name__}.ptx").write_text(ptx.replace(f"{Path(__file__).parent}/", ""))
