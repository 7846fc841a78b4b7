#include "prelude.h"

// Evaluates a polynomial three times over: rounding down, to nearest and up.
struct In { float x[64], terms[8]; };
struct Out { float low[64], near[64], high[64]; };

KERNEL {
    ROW;
    float x = in.x[t], low = 0, near = 0, high = 0;
    for (float term : in.terms) {
        low = __fadd_rd(__fmul_rd(low, x), term);
        high = __fadd_ru(__fmul_ru(high, x), term);
        near = __fmul_rn(near, x) + term;
    }
    out.low[t] = low;
    out.near[t] = near;
    out.high[t] = high;
}
