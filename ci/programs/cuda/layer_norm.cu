#include "normalise.h"

// Each x is a small multiple of 1/16, so both sums are exact.
struct In { float x[128], gain[128], bias[128]; };
struct Out { float y[128]; };

KERNEL {
    ROW;
    float x = in.x[t], mean = __fmul_rn(across_block(x, Sum()), 1.0f / 128);
    float square = __fmul_rn(across_block(__fmul_rn(x, x), Sum()), 1.0f / 128);
    float deviation = __fsqrt_rn(__fmaf_rn(-mean, mean, square) + 1e-5f);
    out.y[t] = __fmaf_rn(__fdiv_rn(x - mean, deviation), in.gain[t], in.bias[t]);
}
