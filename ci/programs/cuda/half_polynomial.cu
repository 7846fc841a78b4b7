#include "prelude.h"
#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct In { __half2 x[64]; };
struct Out { __half2 y[64]; __nv_bfloat162 coarse[64]; };

KERNEL {
    ROW;
    __half2 x = in.x[t], y = x;
    for (int i = 1; i < 4; i++) y = __hfma2(y, x, __float2half2_rn(i));
    out.y[t] = y;
    out.coarse[t] = __float22bfloat162_rn(__half22float2(y));
}
