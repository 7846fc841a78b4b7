#include "prelude.h"

struct In { s16 x[64][8]; };
struct Out { s16 ordered[64][8]; };

KERNEL {
    ROW;
    s16 keys[8];
    for (int i = 0; i < 8; i++) {
        s16 key = in.x[t][i];
        int place = i;
        for (; place && keys[place - 1] > key; place--) keys[place] = keys[place - 1];
        keys[place] = key;
    }
    for (int i = 0; i < 8; i++) out.ordered[t][i] = keys[i];
}
