#include "prelude.h"

struct In { int x[128]; };
struct Out { int ordered[128]; };

KERNEL {
    ROW;
    __shared__ int keys[128];
    keys[t] = in.x[t];
    for (int run = 2; run <= 128; run *= 2)
        for (int step = run / 2; step; step /= 2) {
            __syncthreads();
            int other = t ^ step;
            if (other < t) continue;
            int mine = keys[t], theirs = keys[other];
            if ((mine > theirs) == !(t & run)) {
                keys[t] = theirs;
                keys[other] = mine;
            }
        }
    __syncthreads();
    out.ordered[t] = keys[t];
}
