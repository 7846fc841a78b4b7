#include "normalise.h"

struct In { float x[128]; };
struct Out { float y[128]; };

KERNEL {
    ROW;
    float share = weight(in.x[t] - across_block(in.x[t], Max()));
    out.y[t] = __fdiv_rn(share, across_block(share, Sum()));
}
