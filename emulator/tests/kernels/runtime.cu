// printf, assert and the heap.
#ifndef __CUDACC_RTC__
#include <cassert>
#include <cstdio>
#endif

extern "C" __global__ void greet(int* counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    counts[i] = printf("%d %5.2f %s %c %llx%%\n", i - 1, i / 4.f, i % 2 ? "odd" : "even", 'a' + i, 1ull << 40 | i);
    if (i == 0) printf("done\n");
}

extern "C" __global__ void below(int limit) { assert(threadIdx.x < limit); }

struct Node {
    int value;
    Node* next;
};
__device__ Node* lists[32];

extern "C" __global__ void build_lists() {
    for (int i = 0; i < threadIdx.x % 4; i++) lists[threadIdx.x] = new Node{int(threadIdx.x) + i, lists[threadIdx.x]};
}

extern "C" __global__ void consume_lists(int* sums) {
    while (Node* node = lists[threadIdx.x]) {
        sums[threadIdx.x] += node->value;
        lists[threadIdx.x] = node->next;
        delete node;
    }
}

extern "C" __global__ void allocate(void** pointers, size_t size) { pointers[threadIdx.x] = malloc(size); }
extern "C" __global__ void release(void** pointers) { free(pointers[threadIdx.x]); }
extern "C" __global__ void poke(char** pointers, int offset) { pointers[threadIdx.x][offset] = 1; }
