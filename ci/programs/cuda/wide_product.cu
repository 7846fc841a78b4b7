#include "prelude.h"

// Multiplies numbers of 256 bits.
struct In { u64 a[64][4], b[64][4]; };
struct Out { u64 product[64][8]; };

KERNEL {
    ROW;
    u64 limbs[8] = {};
    for (int i = 0; i < 4; i++) {
        u64 carry = 0;
        for (int j = 0; j < 4; j++) {
            u64 low = in.a[t][i] * in.b[t][j] + carry;
            carry = __umul64hi(in.a[t][i], in.b[t][j]) + (low < carry);
            limbs[i + j] += low;
            carry += limbs[i + j] < low;
        }
        limbs[i + 4] = carry;
    }
    for (int i = 0; i < 8; i++) out.product[t][i] = limbs[i];
}
