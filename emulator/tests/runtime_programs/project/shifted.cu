#include <cstdio>

extern __device__ int offset;
template <class T> __noinline__ __device__ T twice(T value) { return 2 * value; }

__device__ int shifted(int value) {
    printf("given %d\n", value);
    return twice(value) + offset;
}
