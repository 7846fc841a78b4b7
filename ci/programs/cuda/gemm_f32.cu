#include "prelude.h"

// Every product here is a times the transpose of b. A block makes one tile of it.
struct In { float a[32][64], b[32][64]; };
struct Out { float c[32][32]; };

KERNEL {
    const In &in = input[blockIdx.z];
    __shared__ float a[16][17], b[16][17];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16, column = blockIdx.x * 16;
    float sum = 0;
    for (int start = 0; start < 64; start += 16) {
        a[y][x] = in.a[row + y][start + x];
        b[y][x] = in.b[column + y][start + x];
        __syncthreads();
        for (int i = 0; i < 16; i++) sum += a[y][i] * b[x][i];
        __syncthreads();
    }
    output[blockIdx.z].c[row + y][column + x] = sum;
}
