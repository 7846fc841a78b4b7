#include "prelude.h"

// Each step rounds another way than the one before it.
struct In { float x[64], y[64]; };
struct Out { double wide[64]; float narrow[64]; int whole[64]; };

KERNEL {
    ROW;
    float x = in.x[t], y = in.y[t];
    float root = __fsqrt_ru(__fdiv_rz(x, y)) + x;
    double wide = __ddiv_rd(root, y);
    wide = __dmul_ru(wide, wide) + x;
    float narrow = __fmaf_rz(__double2float_rz(wide), x, y) + root;
    out.wide[t] = wide;
    out.narrow[t] = narrow;
    out.whole[t] = __float2int_rd(__fmul_rn(narrow, -100.0f));
}
