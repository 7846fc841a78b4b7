#include "normalise.h"

struct In { float x[128]; };
struct Out { s8 levels[128]; };

KERNEL {
    ROW;
    float scale = __fdiv_rn(127.0f, across_block(fabsf(in.x[t]), Max()));
    out.levels[t] = __float2int_rn(__fmul_rn(in.x[t], scale));
}
