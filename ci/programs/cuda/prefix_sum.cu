#include "prelude.h"

struct In { u32 x[128]; };
struct Out { u32 sums[128]; };

KERNEL {
    ROW;
    __shared__ u32 warps[4];
    u32 sum = in.x[t];
    for (int step = 1; step < 32; step *= 2) {
        u32 below = __shfl_up_sync(ALL, sum, step);
        if (t % 32 >= step) sum += below;
    }
    if (t % 32 == 31) warps[t / 32] = sum;
    __syncthreads();
    for (int warp = 0; warp < t / 32; warp++) sum += warps[warp];
    out.sums[t] = sum;
}
