#include <cuda.h>
#include <thread>

SCENARIO(properties) {
    struct { cudaDeviceProp of; char after[8]; } guarded;
    memset(&guarded, 0x55, sizeof guarded);
    cudaDeviceProp &p = guarded.of;
    OK(cudaGetDeviceProperties(&p, 0));
    REQUIRE(((char *)&p)[sizeof p - 1] == 0 && guarded.after[0] == 0x55);
    REQUIRE(strstr(p.name, "RTX 3090") && p.totalGlobalMem > 20ull << 30 && p.major == 8 && p.minor == 6);
    struct { size_t field; cudaDeviceAttr attribute; } pairs[] = {
        {p.sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock},
        {size_t(p.maxGridSize[2]), cudaDevAttrMaxGridDimZ},
        {size_t(p.multiProcessorCount), cudaDevAttrMultiProcessorCount},
        {size_t(p.maxTexture2DLinear[2]), cudaDevAttrMaxTexture2DLinearPitch},
        {p.surfaceAlignment, cudaDevAttrSurfaceAlignment},
        {size_t(p.l2CacheSize), cudaDevAttrL2CacheSize},
        {size_t(p.cooperativeLaunch), cudaDevAttrCooperativeLaunch},
        {p.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin},
        {p.reservedSharedMemPerBlock, cudaDevAttrReservedSharedMemoryPerBlock},
        {size_t(p.memoryPoolsSupported), cudaDevAttrMemoryPoolsSupported},
    };
    for (auto pair : pairs) {
        int value;
        OK(cudaDeviceGetAttribute(&value, pair.attribute, 0));
        REQUIRE(value && pair.field == size_t(value));
    }
    int version;
    OK(cudaRuntimeGetVersion(&version));
    REQUIRE(version / 1000 == CUDART_VERSION / 1000);
}

__device__ int per_device = 1;
__global__ void count_up() { per_device++; }

static int value_of_per_device() {
    int value;
    OK(cudaMemcpyFromSymbol(&value, per_device, sizeof value));
    return value;
}

SCENARIO(two_devices) {
    int count, device;
    OK(cudaGetDeviceCount(&count));
    REQUIRE(count == 2);
    GIVES(cudaErrorInvalidDevice, cudaSetDevice(2));
    count_up<<<1, 1>>>();
    int *first = zeros<int>();
    append_digit<<<1, 1>>>(first, 7);
    OK(cudaSetDevice(1));
    OK(cudaGetDevice(&device));
    REQUIRE(device == 1 && value_of_per_device() == 1);
    int *second = zeros<int>();
    OK(cudaMemcpyPeer(second, 1, first, 0, sizeof(int)));
    REQUIRE(fetch(second) == 7);
    OK(cudaSetDevice(0));
    std::thread([&] {
        OK(cudaSetDevice(1));
        GIVES(cudaErrorInvalidDevice, cudaSetDevice(2));
        OK(cudaGetDevice(&device));
        REQUIRE(device == 1 && cudaGetLastError() == cudaErrorInvalidDevice);
    }).join();
    REQUIRE(value_of_per_device() == 2);
}

SCENARIO(reset) {
    int *before = zeros<int>();
    count_up<<<1, 1>>>();
    OK(cudaDeviceReset());
    GIVES(cudaErrorInvalidValue, cudaFree(before));
    count_up<<<1, 1>>>();
    REQUIRE(value_of_per_device() == 2);
}

SCENARIO(no_device) {
    int count = 5;
    GIVES(cudaErrorNoDevice, cudaGetDeviceCount(&count));
    REQUIRE(count == 0);
    count_up<<<1, 1>>>();
    GIVES(cudaErrorNoDevice, cudaGetLastError());
}

SCENARIO(with_the_driver) {
    int *number = zeros<int>(), digit = 4;
    CUcontext current, primary;
    REQUIRE(!cuCtxGetCurrent(&current) && !cuDevicePrimaryCtxRetain(&primary, 0) && current == primary);
    cudaFunction_t function;
    cudaStream_t stream;
    OK(cudaGetFuncBySymbol(&function, (void *)append_digit));
    OK(cudaStreamCreate(&stream));
    void *arguments[] = {&number, &digit};
    REQUIRE(!cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
    REQUIRE(fetch(number) == 4);

    void *found;
#if CUDART_VERSION >= 13000
    OK(cudaGetDriverEntryPointByVersion("cuMemAlloc", &found, 12000, cudaEnableDefault));
#else
    OK(cudaGetDriverEntryPoint("cuMemAlloc", &found, cudaEnableDefault));
#endif
    CUdeviceptr allocated;
    REQUIRE(!((decltype(&cuMemAlloc))found)(&allocated, 4));
    OK(cudaFree((void *)allocated));
}
