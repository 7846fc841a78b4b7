// Matrix products: pipelined, on the tensor cores, and in half2 attention.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

constexpr int TILE = 16, STAGES = 3;

// c = a b, with the next tiles on their way into shared memory while one is used.
extern "C" __global__ void __launch_bounds__(TILE* TILE, 2)
    pipelined_gemm(const float* __restrict__ a, const float* __restrict__ b, float* c, int n, int k) {
    __shared__ __align__(16) float left[STAGES][TILE][TILE], right[STAGES][TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    auto fetch = [&](int tile) {
        if (tile * TILE < k) {
            if (x % 4 == 0) __pipeline_memcpy_async(&left[tile % STAGES][y][x], &a[row * k + tile * TILE + x], 16);
            __pipeline_memcpy_async(&right[tile % STAGES][y][x], &b[(tile * TILE + y) * n + column], 4);
        }
        __pipeline_commit();
    };
    for (int tile = 0; tile < STAGES - 1; tile++) fetch(tile);
    float sum = 0;
    for (int tile = 0; tile * TILE < k; tile++) {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();
        fetch(tile + STAGES - 1);
#pragma unroll
        for (int i = 0; i < TILE; i++) sum += left[tile % STAGES][y][i] * right[tile % STAGES][i][x];
    }
    c[row * n + column] = sum;
}

// c = scale * (c + a b'), a warp to a tile.
extern "C" __global__ void wmma_gemm(const half* a, const half* b, float* c, int n, int k, float scale) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, TILE, TILE, TILE, half, row_major> left;
    fragment<matrix_b, TILE, TILE, TILE, half, col_major> right;
    fragment<accumulator, TILE, TILE, TILE, float> sum;
    int row = blockIdx.x * TILE, column = threadIdx.x / warpSize * TILE;
    load_matrix_sync(sum, c + row * n + column, n, mem_row_major);
    for (int i = 0; i < k; i += TILE) {
        load_matrix_sync(left, a + row * k + i, k);
        load_matrix_sync(right, b + column * k + i, k);
        mma_sync(sum, left, right, sum);
    }
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] *= scale;
    store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}

// Causal attention with a running softmax. A warp takes one query, and a lane two of its 64 features.
extern "C" __global__ void attention(const half2* q, const half2* k, const half2* v, half2* out) {
    int query = blockIdx.x * blockDim.y + threadIdx.y, lane = threadIdx.x;
    half2 scaled = __hmul2(q[query * 32 + lane], __float2half2_rn(0.125f)), sum = __float2half2_rn(0);
    float highest = -1e30f, total = 0;
    for (int key = 0; key <= query; key++) {
        half2 products = __hmul2(scaled, __ldg(&k[key * 32 + lane]));
        for (int step = 16; step; step /= 2) products = __hadd2_rn(products, __shfl_xor_sync(~0u, products, step));
        float score = __low2float(products) + __high2float(products), raised = fmaxf(highest, score);
        half2 weights = h2exp(__floats2half2_rn(highest - raised, score - raised));
        sum = __hfma2(__high2half2(weights), v[key * 32 + lane], __hmul2(__low2half2(weights), sum));
        total = total * __low2float(weights) + __high2float(weights);
        highest = raised;
    }
    out[query * 32 + lane] = __h2div(sum, __float2half2_rn(total));
}
