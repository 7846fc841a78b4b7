// The maths library. Large arguments take its slow paths, which use tables, local arrays and calls.

template <class Real>
__device__ void evaluate(const Real* large, const Real* small, Real* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    Real x = large[i], y = small[i];
    Real results[] = {
        sin(x),  cos(x),  tan(x),  log(fabs(x)), sqrt(fabs(x)), cbrt(x),     fmod(x, y),      atan2(y, x), x / y,
        exp(y),  tanh(y), sinh(y), expm1(y),     erf(y),        hypot(x, y), pow(fabs(y), y), rint(y),     asinh(x),
    };
    for (Real result : results) out[i] = result, i += n;
}

extern "C" __global__ void singles(const float* large, const float* small, float* out) { evaluate(large, small, out); }
extern "C" __global__ void doubles(const double* large, const double* small, double* out) { evaluate(large, small, out); }

extern "C" __global__ void integers(const long long* a, const long long* b, long long* out) {
    int i = threadIdx.x;
    long long x = a[i], y = b[i];
    long long results[] = {
        x / y, x % y, __mul64hi(x, y), __popcll(x), __clzll(y), x / 7, (long long)((__int128)x * x % y),
    };
    for (long long result : results) out[i] = result, i += blockDim.x;
}
