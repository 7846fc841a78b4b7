// A tile of several warps keeps its barrier and its sums in the shared memory that the driver reserves.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

extern "C" __global__ void tile_sums(int* values) {
    __shared__ int reversed[256];
    auto block = cg::this_thread_block();
    auto tile = cg::tiled_partition<64>(block);
    reversed[255 - threadIdx.x] = values[threadIdx.x];
    block.sync();
    int sum = cg::reduce(tile, reversed[threadIdx.x], cg::plus<int>());
    values[threadIdx.x] = sum - reversed[threadIdx.x];
}
