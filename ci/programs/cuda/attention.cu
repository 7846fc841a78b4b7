#include "normalise.h"

// Causal attention, with one head a block. The operands are small, so both products are exact.
struct In { float q[16][16], k[16][16], v[16][16]; };
struct Out { float y[16][16]; };

KERNEL {
    const In &in = input[blockIdx.x];
    __shared__ float shares[16][17];
    int query = threadIdx.y, column = threadIdx.x;
    float score = 0;
    for (int i = 0; i < 16; i++) score = __fmaf_rn(in.q[query][i], in.k[column][i], score);
    if (column > query) score = -1000;
    float top = score;
    for (int step = 8; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(ALL, top, step));
    shares[query][column] = weight(score - top);
    __syncthreads();
    float total = 0, mixed = 0;
    for (int key = 0; key <= query; key++) {
        total += shares[query][key];
        mixed = __fmaf_rn(shares[query][key], in.v[key][column], mixed);
    }
    output[blockIdx.x].y[query][column] = __fdiv_rn(mixed, total);
}
