__global__ void sample_1d(float *out, cudaTextureObject_t texture, int x) { *out = tex1Dfetch<float>(texture, x); }
__global__ void sample_2d(float *out, cudaTextureObject_t texture, float x, float y, float level) {
    *out = tex2DLod<float>(texture, x, y, level);
}
__global__ void sample_3d(float *out, cudaTextureObject_t texture) { *out = tex3D<float>(texture, 1, 0, 1); }
__global__ void write_texel(cudaSurfaceObject_t surface) { surf2Dwrite(9.f, surface, 4, 1); }

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling) {
    cudaTextureObject_t made;
    OK(cudaCreateTextureObject(&made, &resource, &sampling, nullptr));
    return made;
}

SCENARIO(textures) {
    float *out = zeros<float>(), texels[] = {1, 2, 3, 4, 5, 6, 7, 8};
    cudaChannelFormatDesc of_floats = cudaCreateChannelDesc<float>();

    cudaResourceDesc linear = {cudaResourceTypeLinear};
    linear.res.linear = {zeros<char>(8), cudaCreateChannelDesc<unsigned char>(), 8};
    OK(cudaMemset((char *)linear.res.linear.devPtr + 7, 255, 1));
    cudaTextureDesc sampling = {};
    sampling.readMode = cudaReadModeNormalizedFloat;
    sample_1d<<<1, 1>>>(out, texture_of(linear, sampling), 7);
    REQUIRE(fetch(out) == 1);

    cudaResourceDesc volume = {cudaResourceTypeArray};
    OK(cudaMalloc3DArray(&volume.res.array.array, &of_floats, {2, 2, 2}));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {texels, 8, 2, 2};
    copy.dstArray = volume.res.array.array;
    copy.extent = {2, 2, 2};
    copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    sample_3d<<<1, 1>>>(out, texture_of(volume, {}));
    REQUIRE(fetch(out) == 6);

    cudaResourceDesc mipmap = {cudaResourceTypeMipmappedArray};
    cudaArray_t level;
    OK(cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &of_floats, {4, 4, 0}, 2));
    OK(cudaGetMipmappedArrayLevel(&level, mipmap.res.mipmap.mipmap, 1));
    OK(cudaMemcpy2DToArray(level, 0, 0, texels, 8, 8, 2, cudaMemcpyHostToDevice));
    sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    sampling.normalizedCoords = 1;
    sampling.maxMipmapLevelClamp = 1;
    cudaTextureObject_t filtered = texture_of(mipmap, sampling);
    sample_2d<<<1, 1>>>(out, filtered, 0.5f, 0.5f, 1);
    REQUIRE(fetch(out) == 2.5f);
    OK(cudaDestroyTextureObject(filtered));

    cudaChannelFormatDesc uneven = {8, 16, 0, 0, cudaChannelFormatKindSigned};
    GIVES(cudaErrorInvalidChannelDescriptor, cudaMallocArray(&level, &uneven, 4));
}

SCENARIO(surfaces) {
    float texels[] = {1, 2, 3, 4}, back[3];
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>(), told;
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaArray_t &array = resource.res.array.array;
    cudaSurfaceObject_t surface;
    OK(cudaMallocArray(&array, &format, 2, 2, cudaArraySurfaceLoadStore));
    OK(cudaMemcpyToArray(array, 0, 0, texels, sizeof texels, cudaMemcpyHostToDevice));
    OK(cudaCreateSurfaceObject(&surface, &resource));
    write_texel<<<1, 1>>>(surface);
    OK(cudaMemcpyFromArray(back, array, 4, 0, sizeof back, cudaMemcpyDeviceToHost));
    REQUIRE(back[0] == 2 && back[1] == 3 && back[2] == 9);
    cudaExtent size;
    OK(cudaArrayGetInfo(&told, &size, nullptr, array));
    REQUIRE(!memcmp(&told, &format, sizeof told) && size.width == 2 && size.depth == 0);
    OK(cudaFreeArray(array));
    OK(cudaFreeArray(nullptr));
}
