#include "prelude.h"

// Puts the multiples of 3 first, and keeps the order within both parts.
struct In { int x[128]; };
struct Out { int parts[128]; };

KERNEL {
    ROW;
    __shared__ int counts[4];
    int x = in.x[t];
    bool chosen = x % 3 == 0;
    u32 votes = __ballot_sync(ALL, chosen);
    if (t % 32 == 0) counts[t / 32] = __popc(votes);
    __syncthreads();
    int before = __popc(votes & ((1u << t % 32) - 1)), total = 0;
    for (int warp = 0; warp < 4; warp++) {
        total += counts[warp];
        if (warp < t / 32) before += counts[warp];
    }
    out.parts[chosen ? before : total + t - before] = x;
}
