#include "prelude.h"

struct In { float x[8][64]; };
struct Out { float sum[64], lost[64]; };

KERNEL {
    ROW;
    float sum = 0, lost = 0;
    for (int i = 0; i < 8; i++) {
        float term = in.x[i][t] - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    out.sum[t] = sum;
    out.lost[t] = lost;
}
