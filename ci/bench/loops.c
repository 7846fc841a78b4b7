/* The kernels beside this file, as a CPU programmer would write them. */
#include <stdint.h>
#include <string.h>

enum { ELEMENTS = 1 << 20, N = 256 };

void elementwise(float *restrict out, const float *a, const float *b) {
    for (int i = 0; i < ELEMENTS; i++) out[i] = a[i] * b[i] + a[i];
}

void matmul(float *restrict c, const float *a, const float *b) {
    for (int row = 0; row < N; row++)
        for (int column = 0; column < N; column++) {
            float sum = 0;
            for (int k = 0; k < N; k++) sum += a[row * N + k] * b[k * N + column];
            c[row * N + column] = sum;
        }
}

void loop(uint32_t *out, uint64_t n) {
    uint32_t state = 1;
    float count = 0;
    for (uint64_t i = 0; i < n; i++) {
        state = state * 1664525 + 1013904223;
        count += 1;
    }
    out[0] = state;
    memcpy(out + 1, &count, sizeof count);
}

void trivial(uint32_t *out) { *out = 42; }

void reduction(uint32_t *restrict sums, const uint32_t *words) {
    for (int warp = 0; warp < ELEMENTS / 32; warp++) {
        uint32_t sum = 0;
        for (int lane = 0; lane < 32; lane++) sum += words[warp * 32 + lane];
        sums[warp] = sum;
    }
}

/* For normal numbers and zero, which is all that the benchmark has. Older compilers lack _Float16. */
static float widen(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    float scaled;
    memcpy(&scaled, &bits, sizeof scaled);
    return scaled * 0x1p112f;
}

void mma(float *restrict c, const uint16_t *a, const uint16_t *b) {
    for (int row = 0; row < N; row++)
        for (int column = 0; column < N; column++) {
            float sum = 0;
            for (int k = 0; k < N; k++) sum += widen(a[row * N + k]) * widen(b[column * N + k]);
            c[row * N + column] = sum;
        }
}
