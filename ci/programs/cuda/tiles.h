// Tensor cores and asynchronous copies, through inline PTX as kernel authors write it.
#include "prelude.h"

static __device__ u32 shared_address(const void *pointer) {
    u32 address;
    asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(address) : "l"(pointer));
    return address;
}

static __device__ void copy_async(void *to, const void *from) {
    asm volatile("{ .reg .u64 from; cvta.to.global.u64 from, %1; cp.async.cg.shared.global [%0], [from], 16; }"
                 :: "r"(shared_address(to)), "l"(from) : "memory");
}
#define COMMIT() asm volatile("cp.async.commit_group;" ::: "memory")
#define WAIT(pending) asm volatile("cp.async.wait_group " #pending ";" ::: "memory")

// Adds to c a 16 by 8 tile, from 16 rows of a and 8 of b that hold 16 bf16 each and lie `pitch` apart.
static __device__ void multiply_bf16(float *c, const u16 *a, const u16 *b, int pitch) {
    int lane = threadIdx.x % 32;
    u32 a0, a1, a2, a3, b0, b1;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a0), "=r"(a1), "=r"(a2), "=r"(a3)
                 : "r"(shared_address(a + lane % 16 * pitch + lane / 16 * 8)) : "memory");
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(b0), "=r"(b1)
                 : "r"(shared_address(b + lane % 8 * pitch + lane / 8 % 2 * 8)) : "memory");
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

template <class T> __device__ void store_tile(T (*to)[32], int row, int column, const T *c) {
    int lane = threadIdx.x % 32;
    for (int i = 0; i < 4; i++) to[row + lane / 4 + i / 2 * 8][column + lane % 4 * 2 + i % 2] = c[i];
}
