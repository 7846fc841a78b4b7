#include <thread>

SCENARIO(last_error) {
    void *huge;
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&huge, 1ull << 50));
    OK(cudaDeviceSynchronize());
    std::thread([] { OK(cudaGetLastError()); }).join();
    GIVES(cudaErrorMemoryAllocation, cudaPeekAtLastError());
    GIVES(cudaErrorMemoryAllocation, cudaGetLastError());
    OK(cudaGetLastError());

    int *number = zeros<int>();
    append_digit<<<1, 1025>>>(number, 1);
    GIVES(cudaErrorInvalidConfiguration, cudaGetLastError());
    append_digit<<<0, 1>>>(number, 2);
    GIVES(cudaErrorInvalidConfiguration, cudaGetLastError());
    append_digit<<<1, 1, 60000>>>(number, 3);
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    GIVES(cudaErrorInvalidDeviceFunction, cudaLaunchKernel((void *)puts, 1, 1, nullptr));
    GIVES(cudaErrorInvalidMemcpyDirection, cudaMemcpy(number, number, 4, cudaMemcpyKind(7)));
    REQUIRE(fetch(number) == 0);

    REQUIRE(!strcmp(cudaGetErrorName(cudaErrorECCUncorrectable), "cudaErrorECCUncorrectable"));
    REQUIRE(!strcmp(cudaGetErrorString(cudaSuccess), "no error"));
    REQUIRE(!strcmp(cudaGetErrorString(cudaErrorInvalidResourceHandle), "invalid resource handle"));
    REQUIRE(!strcmp(cudaGetErrorName(cudaError_t(777)), "unrecognized error code"));
}

SCENARIO(sticky_error) {
    int *number = zeros<int>();
    append_digit<<<1, 1>>>(number + 1, 1);
    OK(cudaGetLastError());
    GIVES(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    GIVES(cudaErrorIllegalAddress, cudaGetLastError());
    GIVES(cudaErrorIllegalAddress, cudaStreamSynchronize(0));
    GIVES(cudaErrorIllegalAddress, cudaMalloc(&number, 4));
    GIVES(cudaErrorIllegalAddress, cudaPeekAtLastError());
}

SCENARIO(not_emulated) {
    cudaIpcMemHandle_t handle;
    GIVES(cudaErrorNotSupported, cudaIpcGetMemHandle(&handle, zeros<int>()));
    GIVES(cudaErrorNotSupported, cudaGetLastError());
}
