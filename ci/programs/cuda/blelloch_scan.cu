#include "prelude.h"

struct In { u64 x[128]; };
struct Out { u64 sums[128]; };
extern __shared__ u64 tree[];

KERNEL {
    ROW;
    tree[t] = in.x[t];
    tree[t + 64] = in.x[t + 64];
    for (int step = 1; step < 128; step *= 2) {
        __syncthreads();
        int right = (t + 1) * 2 * step - 1;
        if (right < 128) tree[right] += tree[right - step];
    }
    if (t == 0) tree[127] = 0;
    for (int step = 64; step; step /= 2) {
        __syncthreads();
        int right = (t + 1) * 2 * step - 1;
        if (right >= 128) continue;
        u64 left = tree[right - step];
        tree[right - step] = tree[right];
        tree[right] += left;
    }
    __syncthreads();
    out.sums[t] = tree[t];
    out.sums[t + 64] = tree[t + 64];
}
