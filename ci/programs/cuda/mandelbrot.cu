#include "prelude.h"

struct In { float re[64], im[64]; };
struct Out { u32 steps[64]; };

KERNEL {
    ROW;
    float x = 0, y = 0;
    int steps = 0;
    for (; steps < 24; steps++) {
        float yy = __fmul_rn(y, y);
        if (__fmaf_rn(x, x, yy) > 4) break;
        y = __fmaf_rn(x + x, y, in.im[t]);
        x = __fmaf_rn(x, x, -yy) + in.re[t];
    }
    out.steps[t] = steps;
}
