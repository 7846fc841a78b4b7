// A block of 256 threads normalises a row of 1,024. layer_norm.ptx is from: nvcc -arch=sm_86 -ptx layer_norm.cu

constexpr int WIDTH = 1024, WARPS = 8;

__device__ float block_sum(float value, float *partial) {
    for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    float sum = 0;
    for (int warp = 0; warp < WARPS; warp++) sum += partial[warp];
    return sum;
}

extern "C" __global__ void layer_norm(float *out, const float *rows, const float *gain) {
    __shared__ float sums[WARPS], squares[WARPS];
    const float *row = rows + blockIdx.x * WIDTH;
    float sum = 0, square = 0;
    for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) sum += row[i];
    float mean = block_sum(sum, sums) / WIDTH;
    for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) square += (row[i] - mean) * (row[i] - mean);
    float scale = rsqrtf(block_sum(square, squares) / WIDTH + 1e-5f);
    for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) out[blockIdx.x * WIDTH + i] = (row[i] - mean) * scale * gain[i];
}
