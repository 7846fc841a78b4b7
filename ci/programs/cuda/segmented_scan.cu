#include "prelude.h"

// A segment starts at each value whose `keep` is 0.
struct In { int x[96]; u8 keep[96]; };
struct Out { int sums[96]; };

KERNEL {
    ROW;
    __shared__ int sums[96];
    __shared__ bool started[96];
    int sum = in.x[t];
    bool start = !in.keep[t];
    for (int step = 1; step < 96; step *= 2) {
        sums[t] = sum;
        started[t] = start;
        __syncthreads();
        if (t >= step && !start) {
            sum += sums[t - step];
            start = started[t - step];
        }
        __syncthreads();
    }
    out.sums[t] = sum;
}
