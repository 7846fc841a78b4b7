#include "tiles.h"

struct In { u16 a[32][64], b[32][64]; };
struct Out { float c[32][32]; };

KERNEL {
    ROW;
    __shared__ __align__(16) u16 a[32][72], b[32][72];
    for (int i = t; i < 32 * 64; i += blockDim.x) {
        a[i / 64][i % 64] = in.a[i / 64][i % 64];
        b[i / 64][i % 64] = in.b[i / 64][i % 64];
    }
    __syncthreads();
    int row = t / 128 * 16, column = t / 32 % 4 * 8;
    float c[4] = {};
    for (int i = 0; i < 64; i += 16) multiply_bf16(c, &a[row][i], &b[column][i], 72);
    store_tile(out.c, row, column, c);
}
