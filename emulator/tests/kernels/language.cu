// What C++ asks of a machine: structs by value, virtual calls, recursion, tables, inline assembly and atomics.

struct Affine {
    char tag;
    double scale;
    short offsets[3];
    float* out;
};

struct Pair {
    double value;
    unsigned char tag;
};

__device__ __noinline__ Pair apply(Affine map, int i) {
    return {map.scale * i + map.offsets[i % 3], (unsigned char)(map.tag + i)};
}

extern "C" __global__ void by_value(Affine map, const __grid_constant__ Affine other, double* out, bool negate) {
    Pair first = apply(map, threadIdx.x), second = apply(other, threadIdx.x);
    out[threadIdx.x] = (first.value + second.value + first.tag) * (negate ? -1 : 1);
}

struct Shape {
    int side;
    __device__ Shape(int side) : side(side) {}
    __device__ virtual int area() const = 0;
};
struct Square : Shape {
    using Shape::Shape;
    __device__ int area() const override { return side * side; }
};
struct Triangle : Shape {
    using Shape::Shape;
    __device__ int area() const override { return side * (side + 1) / 2; }
};

__device__ __noinline__ int area_of(const Shape& shape) { return shape.area(); }
__device__ int twice(int x) { return 2 * x; }
__device__ int negative(int x) { return -x; }
__device__ int (*steps[])(int) = {twice, negative};

extern "C" __global__ void dispatch(int* out) {
    int i = threadIdx.x;
    Square square(i);
    Triangle triangle(i);
    out[i] = steps[i % 2](area_of(i % 3 ? (const Shape&)square : triangle));
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__device__ void quicksort(int* items, int count) {
    if (count < 2) return;
    int split = 0;
    for (int i = 0; i < count; i++)
        if (items[i] <= items[count - 1]) {
            int item = items[i];
            items[i] = items[split];
            items[split++] = item;
        }
    quicksort(items, split - 1);
    quicksort(items + split, count - split);
}

extern "C" __global__ void recursion(int* numbers, int* rows) {
    numbers[threadIdx.x] = fibonacci(threadIdx.x % 9);
    int row[8];
    memcpy(row, rows + 8 * threadIdx.x, sizeof row);
    quicksort(row, 8);
    memcpy(rows + 8 * threadIdx.x, row, sizeof row);
}

struct __attribute__((packed)) Entry {
    char weight;
    const char* word;
};
__constant__ short primes[] = {2, 3, 5, 7, -11};
__device__ Entry entries[] = {{1, "one"}, {2, "two"}};
__device__ float halves[2][2] = {{0.5f, 1.5f}, {2.5f}};
__device__ float* second_row = halves[1];

extern "C" __global__ void tables(int* out) {
    int i = threadIdx.x;
    switch (i % 6) {
        case 0: out[i] = primes[i % 5]; break;
        case 1: out[i] = entries[i / 6 % 2].word[i / 6 % 3] * entries[i / 6 % 2].weight; break;
        case 2: out[i] = 2 * second_row[i / 6 % 2]; break;
        case 3: out[i] = __byte_perm(i, 0, 0x4404); break;
        case 4: out[i] = __brev(i) >> 24; break;
        default: out[i] = -1;
    }
}

// The steps of Collatz's walk. Each use repeats the label and the registers, and the inner `odd` hides the outer.
__device__ __forceinline__ unsigned collatz(unsigned n) {
    unsigned count;
    asm("{ .reg .u32 n, odd; .reg .pred done;\n"
        "  mov.u32 n, %1; mov.u32 %0, 0;\n"
        "AGAIN: setp.le.u32 done, n, 1; @done bra OUT;\n"
        "  mad.lo.u32 odd, n, 3, 1;\n"
        "  { .reg .u32 next, bit; mov.u32 next, odd;\n"
        "    { .reg .pred odd; and.b32 bit, n, 1; setp.ne.u32 odd, bit, 0; @odd mov.u32 n, next; @!odd shr.u32 n, n, 1; } }\n"
        "  add.u32 %0, %0, 1; bra AGAIN;\n"
        "OUT: }"
        : "=r"(count)
        : "r"(n));
    return count;
}

extern "C" __global__ void assembly(unsigned* out) { out[threadIdx.x] = collatz(threadIdx.x % 16) + 100 * collatz(6); }

extern "C" __global__ void atomics(const int* in, unsigned* histogram, int* highest, double* sum, float* largest) {
    __shared__ unsigned bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    int value = in[blockIdx.x * blockDim.x + threadIdx.x];
    atomicAdd(&bins[value & 15], 1);
    atomicMax(highest, value);
    atomicAdd(sum, double(value));
    for (int seen = 0, expected = 1; seen != expected && __int_as_float(seen) < value;)
        expected = seen, seen = atomicCAS((int*)largest, expected, __float_as_int(value));
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&histogram[threadIdx.x], bins[threadIdx.x]);
}

extern "C" __global__ void spin_lock(int* lock, volatile int* total) {
    if (threadIdx.x % 8) return;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total = *total + threadIdx.x;
    __threadfence();
    atomicExch(lock, 0);
}

template <class T, int SIDE>
__global__ void transpose(T* matrix) {
    __shared__ T tile[SIDE][SIDE + 1];
    tile[threadIdx.y][threadIdx.x] = matrix[threadIdx.y * SIDE + threadIdx.x];
    __syncthreads();
    matrix[threadIdx.y * SIDE + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

template __global__ void transpose<char, 4>(char*);
template __global__ void transpose<double, 8>(double*);
template __global__ void transpose<float4, 16>(float4*);
