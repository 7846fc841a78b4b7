/* Sweep digests of four f16 forms, from the CPU's F16C conversions and PTX's rules for NaNs and zeros.
   A float has 2 * 11 + 2 bits, so rounding a sum or a product through one changes nothing. */
#include <immintrin.h>
#include <stdint.h>

enum { MIN, ADD, MUL, CVT };

static int is_nan(uint16_t h) { return (h & 0x7fff) > 0x7c00; }

static uint16_t result(int form, uint32_t number) {
    uint16_t a = number >> 16, b = number;
    float x = _cvtsh_ss(a), y = _cvtsh_ss(b);
    union { uint32_t bits; float value; } single = {number};
    switch (form) {
    case MIN: return is_nan(a) ? b : is_nan(b) ? a : x == y ? a | b : x < y ? a : b;
    case ADD: return _cvtss_sh(x + y, _MM_FROUND_TO_NEAREST_INT);
    case MUL: return _cvtss_sh(x * y, _MM_FROUND_TO_NEAREST_INT);
    default: return _cvtss_sh(single.value, _MM_FROUND_TO_NEAREST_INT);
    }
}

/* sums[0] takes the card's NaN, and sums[1], the lenient one, a NaN of all ones. */
void digest(int form, uint32_t first_run, uint32_t runs, uint64_t sums[2]) {
    uint64_t exact = 0, lenient = 0;
    for (uint32_t run = first_run; run < first_run + runs; run++) {
        uint32_t weight = (run + 1) * 0x9e3779b1u;
        weight = (weight ^ weight >> 15) * 0x85ebca77u;
        weight = (weight ^ weight >> 13) | 1;
        for (uint32_t step = 0; step < 1024; step++) {
            uint16_t d = result(form, run * 1024 + step);
            exact += (uint64_t)weight * (is_nan(d) ? 0x7fff : d);
            lenient += (uint64_t)weight * (is_nan(d) ? 0xffff : d);
            weight = weight * 0x2c9277b5u + 0x3c6ef372u;
        }
    }
    sums[0] = exact, sums[1] = lenient;
}
