#include "prelude.h"

// Passes pointers into the callers' frames, and returns a structure.
struct In { int x[64][8]; };
struct Out { int low[64], high[64], spread[64]; };
struct Range { int low, high; };

NOINLINE Range range(const int *x, int count, int *spread) {
    if (count == 1) return {*x, *x};
    int below[2] = {};
    Range a = range(x, count / 2, &below[0]), b = range(x + count / 2, count - count / 2, &below[1]);
    Range both = {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
    *spread = below[0] + 2 * below[1] + both.high - both.low;
    return both;
}

KERNEL {
    ROW;
    int x[8], spread = 0;
    for (int i = 0; i < 8; i++) x[i] = in.x[t][i];
    Range all = range(x, 1 + t % 8, &spread);
    out.low[t] = all.low;
    out.high[t] = all.high;
    out.spread[t] = spread;
}
