#include "prelude.h"

struct In { u32 x[64]; };
struct Out { u32 steps[64]; };

KERNEL {
    ROW;
    u64 n = in.x[t];
    u32 steps = 0;
    for (; n != 1 && steps < 60; steps++) {
        if (n % 2) n = 3 * n + 1;
        else n /= 2;
    }
    out.steps[t] = steps;
}
