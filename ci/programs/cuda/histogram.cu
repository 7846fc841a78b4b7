#include "prelude.h"

struct In { u32 x[512]; };
struct Out { u32 bins[64]; };

KERNEL {
    ROW;
    __shared__ u32 bins[64];
    if (t < 64) bins[t] = 0;
    __syncthreads();
    for (int i = t; i < 512; i += blockDim.x) atomicAdd(&bins[in.x[i] % 61], 1);
    __syncthreads();
    if (t < 64) out.bins[t] = bins[t];
}
