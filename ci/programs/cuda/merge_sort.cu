#include "prelude.h"

struct In { float x[128]; };
struct Out { float ordered[128]; };

static __device__ int count_before(const float *run, int length, float key, bool ties) {
    int low = 0, high = length;
    while (low < high) {
        int middle = (low + high) / 2;
        if (run[middle] < key || (ties && run[middle] == key)) low = middle + 1;
        else high = middle;
    }
    return low;
}

KERNEL {
    ROW;
    __shared__ float buffers[2][128];
    float *from = buffers[0], *to = buffers[1];
    from[t] = in.x[t];
    for (int run = 1; run < 128; run *= 2) {
        __syncthreads();
        int start = t & -run, pair = t & -2 * run;
        to[pair + t - start + count_before(from + (start ^ run), run, from[t], t & run)] = from[t];
        float *spare = from;
        from = to;
        to = spare;
    }
    __syncthreads();
    out.ordered[t] = from[t];
}
