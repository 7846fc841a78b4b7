#include "prelude.h"

struct In { int x[128]; };
struct Out { int low[4], high[4], sum[4], negative[4]; };

KERNEL {
    ROW;
    int x = in.x[t], low = __reduce_min_sync(ALL, x), high = __reduce_max_sync(ALL, x);
    int sum = __reduce_add_sync(ALL, x), negative = __popc(__ballot_sync(ALL, x < 0));
    if (t % 32 != 5) return;
    out.low[t / 32] = low;
    out.high[t / 32] = high;
    out.sum[t / 32] = sum;
    out.negative[t / 32] = negative;
}
