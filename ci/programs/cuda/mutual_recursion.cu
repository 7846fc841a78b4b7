#include "prelude.h"

// Three functions that call one another through a table of pointers.
struct In { u32 x[64]; };
struct Out { u32 y[64]; };
typedef u32 (*Rule)(u32, int);
NOINLINE u32 add(u32, int);
NOINLINE u32 scale(u32, int);
NOINLINE u32 flip(u32, int);
__device__ Rule rules[3] = {add, scale, flip};

static __device__ u32 follow(u32 x, int depth) { return depth ? rules[x % 3](x / 3, depth - 1) : x; }
NOINLINE u32 add(u32 x, int depth) { return follow(x, depth) + x; }
NOINLINE u32 scale(u32 x, int depth) { return follow(x, depth) * (x | 1); }
NOINLINE u32 flip(u32 x, int depth) { return ~follow(x, depth) ^ x; }

KERNEL {
    ROW;
    out.y[t] = follow(in.x[t], 3);
}
