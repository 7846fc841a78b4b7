"""Triton's `kernel[grid](...)`, on a tensor that needs no PyTorch."""

import ctypes

import numpy as np
import triton
import triton.language as tl
from cuda.bindings import driver as cu

from driver_support import ok, start


class Tensor:
    def __init__(self, values):
        self.dtype = getattr(tl, values.dtype.name)
        self._address = int(ok(cu.cuMemAllocManaged(values.nbytes, 1)))
        cells = (ctypes.c_char * values.nbytes).from_address(self._address)
        self.values = np.frombuffer(cells, values.dtype).reshape(values.shape)
        self.values[...] = values

    def data_ptr(self):
        return self._address


@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(source + at, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(target + at, powers / tl.sum(powers, 0), mask=columns < width)


@triton.jit
def product(a, b, c, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


start()
random = np.random.default_rng(0)
rows = random.normal(size=(3, 100)).astype(np.float32)
result = Tensor(np.zeros_like(rows))
softmax[(3,)](Tensor(rows), result, 100, BLOCK=128)
np.testing.assert_allclose(result.values, np.exp(rows) / np.exp(rows).sum(1, keepdims=True), rtol=1e-5)

left, right = random.integers(-4, 5, (2, 32, 32)).astype(np.float16)
result = Tensor(np.zeros((32, 32), np.float32))
product[(1,)](Tensor(left), Tensor(right), result, SIDE=32)
np.testing.assert_array_equal(result.values, left @ right)
print("passed")
