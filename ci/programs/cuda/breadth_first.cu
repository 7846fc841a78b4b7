#include "prelude.h"

// The distance from each node to node 0, or -1.
struct In { u8 edges[96][2]; };
struct Out { int distance[96]; };

KERNEL {
    ROW;
    __shared__ bool reached[96];
    int distance = t ? -1 : 0, level = 0;
    do {
        reached[t] = distance >= 0;
        __syncthreads();
        level++;
        if (distance < 0 && (reached[in.edges[t][0]] || reached[in.edges[t][1]])) distance = level;
    } while (__syncthreads_or(distance == level));
    out.distance[t] = distance;
}
