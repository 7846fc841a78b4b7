#include "prelude.h"

// Eight rounds of ChaCha's permutation, unrolled into many registers.
struct In { u32 state[16][64]; };
struct Out { u32 mixed[16][64]; };

static __device__ void step(u32 &sum, u32 term, u32 &turned, int bits) {
    sum += term;
    turned ^= sum;
    turned = turned << bits | turned >> (32 - bits);
}

static __device__ void quarter(u32 &a, u32 &b, u32 &c, u32 &d) {
    step(a, b, d, 16);
    step(c, d, b, 12);
    step(a, b, d, 8);
    step(c, d, b, 7);
}

KERNEL {
    ROW;
    u32 x[16];
    for (int i = 0; i < 16; i++) x[i] = in.state[i][t];
#pragma unroll
    for (int round = 0; round < 8; round++)
#pragma unroll
        for (int i = 0, s = round % 2; i < 4; i++)
            quarter(x[i], x[4 + (i + s) % 4], x[8 + (i + 2 * s) % 4], x[12 + (i + 3 * s) % 4]);
    for (int i = 0; i < 16; i++) out.mixed[i][t] = x[i] + in.state[i][t];
}
