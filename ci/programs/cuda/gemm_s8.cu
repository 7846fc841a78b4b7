#include "tiles.h"

// A word holds four s8.
struct In { u32 a[32][16], b[32][16]; };
struct Out { int c[32][32]; };

KERNEL {
    ROW;
    int row = t / 128 * 16, column = t / 32 % 4 * 8, group = t % 32 / 4, c[4] = {};
    const u32 *upper = in.a[row + group] + t % 4, *lower = in.a[row + group + 8] + t % 4;
    const u32 *b = in.b[column + group] + t % 4;
    for (int i = 0; i < 16; i += 8)
        asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                     : "r"(upper[i]), "r"(lower[i]), "r"(upper[i + 4]), "r"(lower[i + 4]), "r"(b[i]), "r"(b[i + 4]));
    store_tile(out.c, row, column, c);
}
