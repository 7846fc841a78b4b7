// What softmax, layer norm and attention share.
#include "prelude.h"

// e to the x, for x <= 0, as a multiple of 2^-16. A sum of 128 of these is exact in any order.
static __device__ float weight(float x) {
    float power = fmaxf(__fmul_rn(x, 1.442695f), -30.0f), whole = floorf(power), part = power - whole;
    float series = __fmaf_rn(__fmaf_rn(__fmaf_rn(0.0781f, part, 0.2262f), part, 0.6957f), part, 1.0f);
    return __fmaf_rn(series, __int_as_float(((int)whole + 127) << 23), 128.0f) - 128.0f;
}

struct Sum { __device__ float operator()(float a, float b) const { return a + b; } };
struct Max { __device__ float operator()(float a, float b) const { return fmaxf(a, b); } };

// Gives every thread of a block of 128 the combination of all their values.
template <class Combine> __device__ float across_block(float x, Combine combine) {
    __shared__ float warps[4];
    for (int step = 16; step; step /= 2) x = combine(x, __shfl_xor_sync(ALL, x, step));
    __syncthreads();
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
    __syncthreads();
    return combine(combine(warps[0], warps[1]), combine(warps[2], warps[3]));
}
