#include <cooperative_groups.h>

struct Mixed { char letter; double numbers[3]; };

__global__ void describe(int *out, char first, Mixed mixed) {
    extern __shared__ int shared[];
    shared[15000] = first + mixed.letter + mixed.numbers[2];
    int values[] = {int(gridDim.x), int(gridDim.y), int(gridDim.z), int(blockDim.x), int(blockDim.y), int(blockDim.z),
                    shared[15000]};
    memcpy(out, values, sizeof values);
}

static int launch_and_give(int *number, int digit) {
    append_digit<<<1, 1>>>(number, digit);
    return digit;
}

SCENARIO(launches) {
    int *out = zeros<int>(7), *number = zeros<int>(), expected[] = {2, 3, 4, 5, 6, 7, 123};
    OK(cudaFuncSetAttribute(describe, cudaFuncAttributeMaxDynamicSharedMemorySize, 64000));
    // The last argument launches while this launch's shape waits.
    describe<<<dim3(2, 3, 4), dim3(5, 6, 7), 64000>>>(out, 100, {20, {0, 0, double(launch_and_give(number, 3))}});
    for (int i = 0; i < 7; i++) REQUIRE(fetch(out + i) == expected[i]);

    int digit = 4;
    void *arguments[] = {&number, &digit};
    OK(cudaLaunchKernel((void *)append_digit, 1, 1, arguments));
    cudaLaunchConfig_t configuration = {dim3(1), dim3(1)};
    OK(cudaLaunchKernelEx(&configuration, append_digit, number, 5));
    REQUIRE(fetch(number) == 345);

    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, describe));
    REQUIRE(attributes.maxDynamicSharedSizeBytes == 64000 && attributes.maxThreadsPerBlock == 1024);
    REQUIRE(attributes.binaryVersion == 86 && attributes.preferredShmemCarveout == -1);
    int blocks, threads;
    OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, append_digit));
    REQUIRE(blocks * threads == 82 * 1536);
}

__global__ void read_neighbour(int *values) {
    values[blockIdx.x] = blockIdx.x + 1;
    cooperative_groups::this_grid().sync();
    values[gridDim.x + blockIdx.x] = values[(blockIdx.x + 1) % gridDim.x];
}

SCENARIO(cooperative_launch) {
    int *values = zeros<int>(8);
    void *arguments[] = {&values};
    OK(cudaLaunchCooperativeKernel((void *)read_neighbour, 4, 32, arguments));
    REQUIRE(fetch(values + 4) == 2 && fetch(values + 7) == 1);
    GIVES(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel((void *)read_neighbour, 9999, 32, arguments));
}
