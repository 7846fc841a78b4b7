#include "prelude.h"

// Each activation keeps values alive across two calls of itself, and threads stop at different depths.
struct In { u32 x[64]; };
struct Out { u32 hash[64]; };

NOINLINE u32 fold(u32 seed, int depth) {
    if (depth == 0 || seed % 5 == 0) return seed;
    u32 left = fold(seed * 7 + 1, depth - 1);
    u32 right = fold(seed ^ left >> 3, depth - 1);
    return left * 33 + (right ^ seed) + depth;
}

KERNEL {
    ROW;
    out.hash[t] = fold(in.x[t], 4);
}
