#include "prelude.h"

struct In { u16 x[128]; };
struct Out { u16 ordered[128]; };

KERNEL {
    ROW;
    __shared__ u16 keys[128];
    __shared__ int counts[64];  // by digit, then by warp
    u16 key = in.x[t];
    for (int shift = 0; shift < 16; shift += 4) {
        if (t < 64) counts[t] = 0;
        __syncthreads();
        int digit = key >> shift & 15, bucket = digit * 4 + t / 32;
        u32 peers = __match_any_sync(ALL, digit);
        int place = __popc(peers & ((1u << t % 32) - 1));
        if (place == 0) counts[bucket] = __popc(peers);
        __syncthreads();
        for (int i = 0; i < bucket; i++) place += counts[i];
        keys[place] = key;
        __syncthreads();
        key = keys[t];
    }
    out.ordered[t] = key;
}
