#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

thrust::device_vector<int> numbers(5000);  // made before main, and freed after it

int main() {
    thrust::sequence(numbers.begin(), numbers.end(), 5000, -1);
    thrust::sort(numbers.begin(), numbers.end());
    int first = numbers[0], *data = thrust::raw_pointer_cast(numbers.data());
    size_t size;
    cub::DeviceScan::InclusiveSum(nullptr, size, data, data, 5000);
    thrust::device_vector<char> room(size);
    cub::DeviceScan::InclusiveSum(thrust::raw_pointer_cast(room.data()), size, data, data, 5000);
    printf("%d %d %d\n", first, int(numbers[3]), int(numbers.back()));
}
