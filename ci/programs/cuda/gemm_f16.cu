#include "prelude.h"
#include <mma.h>
using namespace nvcuda::wmma;

struct In { half a[32][64], b[32][64]; };
struct Out { float c[32][32]; };

KERNEL {
    ROW;
    int row = t / 64 * 16, column = t / 32 % 2 * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0.0f);
    for (int i = 0; i < 64; i += 16) {
        load_matrix_sync(a, &in.a[row][i], 64);
        load_matrix_sync(b, &in.b[column][i], 64);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(&out.c[row][column], c, 32, mem_row_major);
}
