#include <cstdio>

__device__ int offset = 40;
template <class T> __noinline__ __device__ T twice(T value) { return 2 * value; }
__device__ int shifted(int value);

__global__ void report(int value) { printf("result %d\n", twice(shifted(value))); }

int main() {
    report<<<1, 1>>>(1);
    cudaError_t launched = cudaGetLastError();
    return launched ? launched : cudaDeviceSynchronize();
}
