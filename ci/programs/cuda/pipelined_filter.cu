#include "tiles.h"

// Streams six lines through three buffers. Each result mixes a value with its neighbour, and with the line before.
struct In { u32 x[6][128]; };
struct Out { u32 y[128]; };

KERNEL {
    ROW;
    __shared__ __align__(16) u32 lines[3][128];
    u32 y = 0;
    for (int line = -2; line < 6; line++) {
        if (line + 2 < 6 && t % 4 == 0) copy_async(&lines[(line + 2) % 3][t], &in.x[line + 2][t]);
        COMMIT();
        if (line < 0) continue;
        WAIT(2);
        __syncthreads();
        y = y * 31 + lines[line % 3][t] - lines[line % 3][(t + 37) % 128];
        __syncthreads();
    }
    out.y[t] = y;
}
