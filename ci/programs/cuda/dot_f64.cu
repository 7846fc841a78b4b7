#include "prelude.h"

struct In { double x[256], y[256]; };
struct Out { double dot; };

KERNEL {
    ROW;
    __shared__ double partial[64];
    double sum = 0;
    for (int i = t; i < 256; i += 64) sum = __fma_rn(in.x[i], in.y[i], sum);
    partial[t] = sum;
    for (int half = 32; half; half /= 2) {
        __syncthreads();
        if (t < half) partial[t] = __dadd_rn(partial[t], partial[t + half]);
    }
    if (t == 0) out.dot = partial[0];
}
