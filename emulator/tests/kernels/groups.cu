// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

extern "C" __global__ void tiles(const int* in, int* sums, int* scans, int* maxima) {
    auto block = cg::this_thread_block();
    int i = cg::this_grid().thread_rank();
    sums[i] = cg::reduce(cg::tiled_partition<16>(block), in[i], cg::plus<int>());
    scans[i] = cg::inclusive_scan(cg::tiled_partition<8>(block), in[i]);
    maxima[i] = cg::reduce(cg::tiled_partition<32>(block), in[i], cg::greater<int>());
}

// Keeps the positive values, with one atomic for each group of threads that have one.
extern "C" __global__ void compact(const int* in, int* out, int* count) {
    int value = in[cg::this_grid().thread_rank()];
    if (value > 0) {
        auto group = cg::coalesced_threads();
        int first = group.thread_rank() == 0 ? atomicAdd(count, group.size()) : 0;
        out[group.shfl(first, 0) + group.thread_rank()] = value;
    }
}

extern "C" __global__ void sum_by_label(const int* in, int* out) {
    int i = cg::this_grid().thread_rank();
    auto alike = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), in[i] & 3);
    out[i] = cg::reduce(alike, in[i], cg::plus<int>());
}

extern "C" __global__ void reverse_through_shared(int* data) {
    extern __shared__ int staged[];
    auto block = cg::this_thread_block();
    int* mine = data + blockIdx.x * block.size();
    cg::memcpy_async(block, staged, mine, sizeof(int) * block.size());
    cg::wait(block);
    mine[block.thread_rank()] = staged[block.size() - 1 - block.thread_rank()];
}

// Every step reads what other blocks wrote in the last one.
extern "C" __global__ void grid_steps(unsigned* data, int steps) {
    auto grid = cg::this_grid();
    int i = grid.thread_rank(), n = grid.size();
    for (int step = 0; step < steps; step++) {
        unsigned next = 3 * data[i] + data[(i + 101) % n];
        grid.sync();
        data[i] = next;
        grid.sync();
    }
}
