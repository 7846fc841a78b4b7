#include "prelude.h"

struct In { u32 x[512]; };
struct Out { u32 sum; };

KERNEL {
    ROW;
    __shared__ u32 partial[128];
    u32 sum = 0;
    for (int i = t; i < 512; i += blockDim.x) sum += in.x[i];
    partial[t] = sum;
    for (int half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (t < half) partial[t] += partial[t + half];
    }
    if (t == 0) out.sum = partial[0];
}
