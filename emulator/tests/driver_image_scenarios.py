"""Programs with arrays, textures and surfaces, which driver_scenarios.py runs with its own."""

import numpy as np
from cuda.bindings import driver as cu
from numpy.testing import assert_equal

from driver_support import download, fails, kernel, launch, ok, scenario, start, sticks, upload

IMAGES = """
.global .texref named;
.entry sample(.param .u64 image, .param .u64 out) {
    .reg .b64 %d<2>; .reg .f32 %f<4>;
    ld.param.u64 %d0, [image]; ld.param.u64 %d1, [out];
    tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%d0, {0f40000000, 0f3FC00000}];
    st.global.f32 [%d1], %f0;
}
.entry sample_named(.param .u64 out) {
    .reg .b64 %d; .reg .f32 %f<4>;
    tex.level.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [named, {0f3F000000, 0f3F000000}], 0f00000000;
    ld.param.u64 %d, [out]; st.global.f32 [%d], %f0;
}
.entry fetch(.param .u64 image, .param .u64 out) {
    .reg .b64 %d<2>; .reg .b32 %r<5>;
    ld.param.u64 %d0, [image]; ld.param.u64 %d1, [out]; mov.u32 %r4, %tid.x; mad.wide.u32 %d1, %r4, 4, %d1;
    tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r4}]; st.global.u32 [%d1], %r0;
}
.entry fetch_named(.param .u64 out) {
    .reg .b64 %d; .reg .b32 %r<5>;
    ld.param.u64 %d, [out]; mov.u32 %r4, %tid.x; mad.wide.u32 %d, %r4, 4, %d;
    tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [named, {%r4}]; st.global.u32 [%d], %r0;
}
.entry store(.param .u64 image) {
    .reg .b64 %d; .reg .b32 %r;
    ld.param.u64 %d, [image]; mov.b32 %r, 0f42C80000; sust.b.2d.b32.trap [%d, {4, 1}], {%r};
}
"""
WORDS, FLOATS = cu.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT32, cu.CUarray_format.CU_AD_FORMAT_FLOAT


def float_shape(width, height, flags=0):
    shape = cu.CUDA_ARRAY3D_DESCRIPTOR()
    shape.Width, shape.Height, shape.Flags = width, height, flags
    shape.Format, shape.NumChannels = FLOATS, 1
    return shape


def fill_array(array, rows):
    texels, copy = np.array(rows, np.float32), cu.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcHost = cu.CUmemorytype.CU_MEMORYTYPE_HOST, texels.ctypes.data
    copy.dstMemoryType, copy.dstArray = cu.CUmemorytype.CU_MEMORYTYPE_ARRAY, array
    copy.WidthInBytes, copy.Height = texels[0].nbytes, len(texels)
    return cu.cuMemcpy2D(copy)


@scenario
def a_texture_sees_what_a_surface_wrote():
    module, out = start(IMAGES), upload([0])
    array = ok(cu.cuArray3DCreate(float_shape(3, 2, cu.CUDA_ARRAY3D_SURFACE_LDST)))
    resource, sampling = cu.CUDA_RESOURCE_DESC(), cu.CUDA_TEXTURE_DESC()
    resource.res.array.hArray, sampling.filterMode = array, cu.CUfilter_mode.CU_TR_FILTER_MODE_LINEAR
    texture = ok(cu.cuTexObjectCreate(resource, sampling, None))
    fails("INVALID_VALUE", fill_array(array, [[0, 1, 2, 3]]))
    ok(fill_array(array, [[0, 1, 2], [3, 4, 6]]))
    ok(launch(kernel(module, "sample"), texture, out))
    assert_equal(download(out, 1, np.float32), [5])
    ok(launch(kernel(module, "store"), ok(cu.cuSurfObjectCreate(resource))))
    ok(launch(kernel(module, "sample"), texture, out))
    assert_equal(download(out, 1, np.float32), [53])
    ok(cu.cuTexObjectDestroy(texture))
    sticks("ILLEGAL_ADDRESS", launch(kernel(module, "sample"), texture, out))


def linear_texture(address, size):
    resource = cu.CUDA_RESOURCE_DESC()
    resource.resType, linear = cu.CUresourcetype.CU_RESOURCE_TYPE_LINEAR, resource.res.linear
    linear.devPtr, linear.sizeInBytes, linear.format, linear.numChannels = address, size, WORDS, 1
    sampling = cu.CUDA_TEXTURE_DESC()
    sampling.filterMode = cu.CUfilter_mode.CU_TR_FILTER_MODE_LINEAR  # Linear memory ignores it.
    return cu.cuTexObjectCreate(resource, sampling, None)


def pitched_texture(address, width, height, pitch):
    resource = cu.CUDA_RESOURCE_DESC()
    resource.resType, rows = cu.CUresourcetype.CU_RESOURCE_TYPE_PITCH2D, resource.res.pitch2D
    rows.devPtr, rows.format, rows.numChannels = address, FLOATS, 1
    rows.width, rows.height, rows.pitchInBytes = width, height, pitch
    return cu.cuTexObjectCreate(resource, cu.CUDA_TEXTURE_DESC(), None)


def write(address, values):
    ok(cu.cuMemcpyHtoD(address, values, values.nbytes))


def limit(name):
    return ok(cu.cuDeviceGetAttribute(getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), 0))


@scenario
def linear_memory_is_fetched_as_it_is_at_each_launch():
    module, out, texels = start(IMAGES), upload([9] * 3), upload([4, 5, 6])
    texture = ok(linear_texture(texels, 8))
    ok(launch(kernel(module, "fetch"), texture, out, threads=3))
    assert_equal(download(out, 3), [4, 5, 0])
    write(texels, np.uint32([7]))
    ok(launch(kernel(module, "fetch"), texture, out, threads=3))
    assert_equal(download(out, 3), [7, 5, 0])
    ok(cu.cuMemFree(texels))
    sticks("ILLEGAL_ADDRESS", launch(kernel(module, "fetch"), texture, out))


@scenario
def pitched_memory_is_sampled_row_by_row():
    module, out, texels = start(IMAGES), upload([0]), upload([0] * 16)
    texture = ok(pitched_texture(texels, 2, 2, 32))
    write(texels, np.arange(16, dtype=np.float32))
    ok(launch(kernel(module, "sample"), texture, out))
    assert_equal(download(out, 1, np.float32), [9])


@scenario
def textures_in_device_memory_keep_to_the_attributes():
    start(IMAGES)
    memory = int(ok(cu.cuMemAlloc(1 << 22)))
    alignment, pitch = limit("TEXTURE_ALIGNMENT"), limit("TEXTURE_PITCH_ALIGNMENT")
    widest, tallest, longest = (
        limit(f"MAXIMUM_TEXTURE2D_LINEAR_{name}") for name in ("WIDTH", "HEIGHT", "PITCH")
    )
    ok(linear_texture(memory + alignment, 4))
    for address, size in ((memory + alignment // 2, 4), (memory, 3), (memory, 1 << 23), (0, 4)):
        fails("INVALID_VALUE", linear_texture(address, size))
    ok(pitched_texture(memory, widest, 1, longest))
    ok(pitched_texture(memory + alignment, 1, tallest, pitch))
    fails("INVALID_VALUE", pitched_texture(memory + alignment // 2, 1, 1, pitch))
    for shape in (
        (1, 1, pitch // 2),
        (pitch, 1, pitch),
        (0, 1, pitch),
        (widest + 1, 1, longest),
        (1, tallest + 1, pitch),
        (1, 1, longest + pitch),
    ):
        fails("INVALID_VALUE", pitched_texture(memory, *shape))


@scenario
def a_reference_to_linear_memory_starts_at_an_aligned_address():
    module, out, texels = start(IMAGES), upload([9] * 4), upload([4, 5, 6, 7])
    reference = ok(cu.cuModuleGetTexRef(module, b"named"))
    fails("INVALID_VALUE", cu.cuTexRefSetAddress(reference, texels, 20))
    assert_equal(ok(cu.cuTexRefSetAddress(reference, texels + 8, 4)), 8)
    fails("INVALID_VALUE", cu.cuTexRefSetFormat(reference, WORDS, 3))
    ok(cu.cuTexRefSetFormat(reference, WORDS, 1))
    ok(launch(kernel(module, "fetch_named"), out, threads=4))
    assert_equal(download(out, 4), [4, 5, 6, 0])
    ok(cu.cuTexRefSetAddress(reference, 0, 0))
    sticks("ILLEGAL_ADDRESS", launch(kernel(module, "fetch_named"), out))


@scenario
def a_reference_to_pitched_memory():
    module, out, texels = start(IMAGES), upload([0]), upload([0] * 16)
    reference, shape = ok(cu.cuModuleGetTexRef(module, b"named")), cu.CUDA_ARRAY_DESCRIPTOR()
    shape.Width, shape.Height, shape.Format, shape.NumChannels = 4, 2, FLOATS, 1
    fails("INVALID_VALUE", cu.cuTexRefSetAddress2D(reference, shape, texels + 4, 32))
    fails("INVALID_VALUE", cu.cuTexRefSetAddress2D(reference, shape, texels, 16))
    ok(cu.cuTexRefSetAddress2D(reference, shape, texels, 32))
    fails("INVALID_VALUE", cu.cuTexRefSetFormat(reference, WORDS, 1))
    ok(cu.cuTexRefSetFlags(reference, cu.CU_TRSF_NORMALIZED_COORDINATES))
    write(texels, np.arange(16, dtype=np.float32))
    ok(launch(kernel(module, "sample_named"), out))
    assert_equal(download(out, 1, np.float32), [10])


@scenario
def a_reference_takes_float_arguments():
    module, out = start(IMAGES), upload([0])
    mipmap = ok(cu.cuMipmappedArrayCreate(float_shape(2, 2), 2))
    ok(fill_array(ok(cu.cuMipmappedArrayGetLevel(mipmap, 1)), [[8]]))
    reference = ok(cu.cuModuleGetTexRef(module, b"named"))
    ok(cu.cuTexRefSetMipmappedArray(reference, mipmap, cu.CU_TRSA_OVERRIDE_FORMAT))
    ok(cu.cuTexRefSetFlags(reference, cu.CU_TRSF_NORMALIZED_COORDINATES))
    ok(cu.cuTexRefSetMipmapLevelClamp(reference, 1.0, 1.0))
    ok(launch(kernel(module, "sample_named"), out))
    assert_equal(download(out, 1, np.float32), [8])
