#include "prelude.h"

// A 3 by 3 filter from constant memory, over each plane of a volume, with zeros beyond the edges.
struct In { float x[4][6][8]; };
struct Out { float y[4][6][8]; };
__constant__ float taps[3][3] = {{1, -2, 0.5f}, {3, 4, -1}, {-0.25f, 2, 5}};

KERNEL {
    int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    float sum = 0;
    for (int down = -1; down <= 1; down++)
        for (int right = -1; right <= 1; right++)
            if (y + down >= 0 && y + down < 6 && x + right >= 0 && x + right < 8)
                sum += taps[down + 1][right + 1] * input[blockIdx.x].x[z][y + down][x + right];
    output[blockIdx.x].y[z][y][x] = sum;
}
