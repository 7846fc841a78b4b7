#include "prelude.h"

struct In { u32 base[64], exponent[64], modulus[64]; };
struct Out { u32 power[64]; };

KERNEL {
    ROW;
    u64 power = 1, square = in.base[t], modulus = in.modulus[t];
    for (u32 rest = in.exponent[t]; rest; rest /= 2) {
        if (rest & 1) power = power * square % modulus;
        square = square * square % modulus;
    }
    out.power[t] = power;
}
