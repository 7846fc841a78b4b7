// For Clang with no CUDA installation: built-ins stand in for the headers.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#include <__clang_cuda_builtin_vars.h>

extern "C" __device__ int printf(const char*, ...);

struct Polynomial {
    int degree;
    float coefficients[5];
};

__constant__ float bias[2] = {0.5f, -0.25f};

__device__ __attribute__((noinline)) float horner(const Polynomial& p, float x, int i) {
    return i > p.degree ? 0 : p.coefficients[i] + x * horner(p, x, i + 1);
}

__device__ int from_lane_above(int value, int distance) {
#if __CUDA_ARCH__ >= 700
    return __nvvm_shfl_sync_down_i32(~0u, value, distance, 31);
#else
    return __nvvm_shfl_down_i32(value, distance, 31);
#endif
}

extern "C" __global__ void polynomial(Polynomial p, float* values, int* total) {
    extern __shared__ float staged[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[threadIdx.x] = values[i];
    __syncthreads();
    values[i] = __builtin_sqrtf(horner(p, staged[blockDim.x - 1 - threadIdx.x], 0)) / 3 + bias[i % 2];
    int sum = i * i / 7;
    for (int distance = 16; distance; distance /= 2) sum += from_lane_above(sum, distance);
    if (i % 32 == 0) __nvvm_atom_add_gen_i(total, sum);
    if (i == 5) printf("degree %d, %.1f first\n", p.degree, p.coefficients[0]);
}
