#include "prelude.h"
#include <mma.h>
using namespace nvcuda::wmma;

struct In { float a[32][64], b[32][64]; };
struct Out { float c[32][32]; };

KERNEL {
    ROW;
    int row = t / 64 * 16, column = t / 32 % 2 * 16;
    fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> a;
    fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> b;
    fragment<accumulator, 16, 16, 8, float> c;
    fill_fragment(c, 0.0f);
    for (int i = 0; i < 64; i += 8) {
        load_matrix_sync(a, &in.a[row][i], 64);
        load_matrix_sync(b, &in.b[column][i], 64);
        for (float &x : a.x) x = __float_to_tf32(x);
        for (float &x : b.x) x = __float_to_tf32(x);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(&out.c[row][column], c, 32, mem_row_major);
}
