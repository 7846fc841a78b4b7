#include "prelude.h"

// The first warp hands lines to the second, through two named barriers.
struct In { u32 x[6][32]; };
struct Out { u32 y[32]; };
#define BARRIER(text) asm volatile(text ", 64;" ::: "memory")

KERNEL {
    ROW;
    __shared__ u32 line[32];
    if (t < 32) {
        for (int i = 0; i < 6; i++) {
            line[t] = in.x[i][t] * in.x[i][t];
            BARRIER("barrier.arrive 1");
            BARRIER("barrier.sync 2");
        }
        return;
    }
    u32 y = 0;
    for (int i = 0; i < 6; i++) {
        BARRIER("barrier.sync 1");
        y = y * 3 + line[63 - t];
        BARRIER("barrier.arrive 2");
    }
    out.y[t - 32] = y;
}
