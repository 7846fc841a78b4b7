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
.entry store(.param .u64 image) {
    .reg .b64 %d; .reg .b32 %r;
    ld.param.u64 %d, [image]; mov.b32 %r, 0f42C80000; sust.b.2d.b32.trap [%d, {4, 1}], {%r};
}
"""


def float_shape(width, height, flags=0):
    shape = cu.CUDA_ARRAY3D_DESCRIPTOR()
    shape.Width, shape.Height, shape.Flags = width, height, flags
    shape.Format, shape.NumChannels = cu.CUarray_format.CU_AD_FORMAT_FLOAT, 1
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


@scenario
def linear_memory_is_fetched_as_a_texture():
    module, out, resource = start(IMAGES), upload([9] * 3), cu.CUDA_RESOURCE_DESC()
    resource.resType, linear = cu.CUresourcetype.CU_RESOURCE_TYPE_LINEAR, resource.res.linear
    linear.devPtr, linear.sizeInBytes, linear.numChannels = upload([4, 5, 6]), 8, 1
    linear.format = cu.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT32
    texture = ok(cu.cuTexObjectCreate(resource, cu.CUDA_TEXTURE_DESC(), None))
    ok(launch(kernel(module, "fetch"), texture, out, threads=3))
    assert_equal(download(out, 3), [4, 5, 0])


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
