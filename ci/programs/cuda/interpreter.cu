#include "prelude.h"

// Each thread runs its own program on two registers.
struct In { u8 code[64][12]; };
struct Out { u32 result[64]; };

KERNEL {
    ROW;
    u32 a = 1, b = 2;
    for (int at = 0; at < 12; at++) {
        u32 operand = in.code[t][at] / 8;
        switch (in.code[t][at] % 8) {
            case 0: a += operand; break;
            case 1: a *= b | 1; break;
            case 2: b ^= a << operand; break;
            case 3: a -= b;  // falls through
            case 4: b += a / (operand + 1); break;
            case 5: if (a & 1) at++; break;
            case 6: a = (int)a >> operand % 4; break;
            default: if (operand < 8) goto done;
        }
    }
done:
    out.result[t] = a ^ b;
}
