// CUB's warp and block primitives, and a one-pass scan built on them.
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

constexpr int THREADS = 128, ITEMS = 4, TILE = THREADS * ITEMS;

extern "C" __global__ void warp_scan_and_sum(const int* in, int* scanned, int* sums) {
    using Scan = cub::WarpScan<int>;
    using Reduce = cub::WarpReduce<int, 8>;
    __shared__ Scan::TempStorage scan[THREADS / 32];
    __shared__ Reduce::TempStorage reduce[THREADS / 8];
    int i = blockIdx.x * THREADS + threadIdx.x;
    Scan(scan[threadIdx.x / 32]).InclusiveSum(in[i], scanned[i]);
    int sum = Reduce(reduce[threadIdx.x / 8]).Sum(in[i]);
    if (i % 8 == 0) sums[i / 8] = sum;
}

extern "C" __global__ void block_scan(const long long* in, long long* out) {
    using Load = cub::BlockLoad<long long, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<long long, THREADS>;
    using Store = cub::BlockStore<long long, THREADS, ITEMS, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
        Store::TempStorage store;
    } temp;
    long long items[ITEMS];
    Load(temp.load).Load(in + blockIdx.x * TILE, items);
    __syncthreads();
    Scan(temp.scan).ExclusiveSum(items, items);
    __syncthreads();
    Store(temp.store).Store(out + blockIdx.x * TILE, items);
}

extern "C" __global__ void block_sum(const float* in, float* out, int n) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ Reduce::TempStorage temp;
    int first = blockIdx.x * THREADS, valid = min(THREADS, n - first);
    float sum = Reduce(temp).Sum(threadIdx.x < valid ? in[first + threadIdx.x] : 0.f, valid);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

extern "C" __global__ void radix_sort(float* keys, int* order) {
    using Sort = cub::BlockRadixSort<float, THREADS, ITEMS, int>;
    __shared__ Sort::TempStorage temp;
    float key[ITEMS];
    int index[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, keys + blockIdx.x * TILE, key);
    for (int i = 0; i < ITEMS; i++) index[i] = threadIdx.x * ITEMS + i;
    Sort(temp).SortBlockedToStriped(key, index);
    cub::StoreDirectStriped<THREADS>(threadIdx.x, keys + blockIdx.x * TILE, key);
    cub::StoreDirectStriped<THREADS>(threadIdx.x, order + blockIdx.x * TILE, index);
}

// Decoupled look-back. A tile's word holds a sum in its low half, and what the sum covers in its high half.
enum : unsigned long long { OWN_TILE = 1ull << 32, ALL_SO_FAR = 2ull << 32 };

struct LookBack {
    volatile unsigned long long* words;
    int tile;

    // The first warp calls this, and each lane watches one earlier tile.
    __device__ unsigned operator()(unsigned total) {
        if (threadIdx.x == 0) words[tile] = OWN_TILE | total;
        unsigned before = 0, complete = 0;
        for (int watched = tile - 1 - int(threadIdx.x); !complete; watched -= 32) {
            unsigned long long word;
            do word = watched < 0 ? ALL_SO_FAR : words[watched];
            while (__any_sync(~0u, word < OWN_TILE));
            complete = __ballot_sync(~0u, word >= ALL_SO_FAR);
            unsigned part = !complete || threadIdx.x < __ffs(complete) ? unsigned(word) : 0;
            for (int step = 16; step; step /= 2) part += __shfl_xor_sync(~0u, part, step);
            before += part;
        }
        if (threadIdx.x == 0) words[tile] = ALL_SO_FAR | (before + total);
        return before;
    }
};

extern "C" __global__ void look_back_scan(unsigned* data, unsigned long long* words, int* next_tile) {
    using Scan = cub::BlockScan<unsigned, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage temp;
    __shared__ int tile;
    if (threadIdx.x == 0) tile = atomicAdd(next_tile, 1);
    __syncthreads();
    unsigned items[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, data + tile * TILE, items);
    LookBack look_back{words, tile};
    Scan(temp).InclusiveSum(items, items, look_back);
    cub::StoreDirectBlocked(threadIdx.x, data + tile * TILE, items);
}
