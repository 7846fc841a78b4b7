#include "prelude.h"

struct In { float x[128]; };
struct Out { float value; int index; };

static __device__ Out better(Out a, Out b) {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
}

KERNEL {
    ROW;
    __shared__ Out warps[4];
    Out best = {in.x[t], t};
    for (int step = 16; step; step /= 2)
        best = better(best, {__shfl_xor_sync(ALL, best.value, step), __shfl_xor_sync(ALL, best.index, step)});
    if (t % 32 == 0) warps[t / 32] = best;
    __syncthreads();
    if (t == 127) out = better(better(warps[0], warps[1]), better(warps[2], warps[3]));
}
