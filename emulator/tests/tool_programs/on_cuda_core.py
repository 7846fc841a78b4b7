"""cuda.core, with a kernel as PTX and as a cubin, with each kind of memory, and in a graph."""

import numpy as np
from cuda import core

SOURCE = 'extern "C" __global__ void count(float *out, float step) { out[threadIdx.x] = step * threadIdx.x; }'

device = core.Device()
device.set_current()
stream = device.create_stream()
host = core.LegacyPinnedMemoryResource().allocate(32)
pools = [
    device.memory_resource,
    core.DeviceMemoryResource(device, core.DeviceMemoryResourceOptions(max_size=1 << 21)),
    core.PinnedMemoryResource(),
    core.ManagedMemoryResource(),
]
step = 0
for kind in ("ptx", "cubin"):
    kernel = (
        core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
        .compile(kind)
        .get_kernel("count")
    )
    assert kernel.attributes.max_threads_per_block == 1024
    for pool in pools:
        buffer, step = pool.allocate(32, stream=stream), step + 1
        core.launch(stream, core.LaunchConfig(grid=1, block=8), kernel, buffer, np.float32(step))
        buffer.copy_to(host, stream=stream)
        buffer.close(stream)
        stream.record().sync()
        np.testing.assert_array_equal(np.from_dlpack(host).view(np.float32), step * np.arange(8))
builder = device.create_graph_builder().begin_building()
core.launch(builder, core.LaunchConfig(grid=1, block=8), kernel, host, np.float32(-1))
graph = builder.end_building().complete()
assert np.from_dlpack(host).view(np.float32)[1] == step, "capturing ran the kernel"
graph.launch(stream)
stream.sync()
np.testing.assert_array_equal(np.from_dlpack(host).view(np.float32), -np.arange(8))
print("passed")
