"""PyCUDA's SourceModule, and the kernels that it writes for its arrays."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule

module = SourceModule("__constant__ float step; __global__ void add(float *a) { a[threadIdx.x] += step; }")
driver.memcpy_htod(module.get_global("step")[0], np.float32([3]))
values = np.arange(8, dtype=np.float32)
module.get_function("add")(driver.InOut(values), block=(8, 1, 1))
np.testing.assert_array_equal(values, np.arange(8) + 3)
assert gpuarray.sum(2 * gpuarray.to_gpu(values)).get() == 2 * values.sum()
print("passed")
