#include "tiles.h"

// One slice of a and b is copied while the one before it is multiplied.
struct In { u16 a[32][64], b[32][64]; };
struct Out { float c[32][32]; };

static __device__ void fetch(u16 (*stage)[24], const In &in, int slice) {
    int row = threadIdx.x / 2, column = threadIdx.x % 2 * 8;
    if (row < 64 && slice < 4)
        copy_async(&stage[row][column], (row < 32 ? in.a[row] : in.b[row - 32]) + slice * 16 + column);
    COMMIT();
}

KERNEL {
    ROW;
    __shared__ __align__(16) u16 stages[2][64][24];
    int row = t / 128 * 16, column = t / 32 % 4 * 8;
    float c[4] = {};
    fetch(stages[0], in, 0);
    for (int slice = 0; slice < 4; slice++) {
        fetch(stages[~slice & 1], in, slice + 1);
        WAIT(1);
        __syncthreads();
        multiply_bf16(c, stages[slice & 1][row], stages[slice & 1][32 + column], 24);
        __syncthreads();
    }
    store_tile(out.c, row, column, c);
}
