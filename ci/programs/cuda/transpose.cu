#include "prelude.h"

struct In { u32 x[16][32]; };
struct Out { u32 y[32][16]; };

KERNEL {
    __shared__ u32 tile[16][17];
    int x = threadIdx.x, left = blockIdx.x * 16;
    for (int y = threadIdx.y; y < 16; y += blockDim.y) tile[y][x] = input[blockIdx.y].x[y][left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 16; y += blockDim.y) output[blockIdx.y].y[left + y][x] = tile[x][y];
}
