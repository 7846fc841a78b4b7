"""The names that NVIDIA's libcudart 12.9 and 13.5 export, less their `cuda` and less those for nvcc's own code."""

# By the major versions that have them, and the suffix of their twins for per-thread default streams.
NAMES = {
    ((12, 13), ""): """
        ArrayGetInfo ArrayGetMemoryRequirements ArrayGetPlane ArrayGetSparseProperties ChooseDevice
        CreateSurfaceObject CreateTextureObject CtxResetPersistingL2Cache DestroyExternalMemory
        DestroyExternalSemaphore DestroySurfaceObject DestroyTextureObject DeviceCanAccessPeer
        DeviceDisablePeerAccess DeviceEnablePeerAccess DeviceFlushGPUDirectRDMAWrites DeviceGetAttribute
        DeviceGetByPCIBusId DeviceGetCacheConfig DeviceGetDefaultMemPool DeviceGetGraphMemAttribute
        DeviceGetLimit DeviceGetMemPool DeviceGetNvSciSyncAttributes DeviceGetP2PAttribute DeviceGetPCIBusId
        DeviceGetSharedMemConfig DeviceGetStreamPriorityRange DeviceGetTexture1DLinearMaxWidth
        DeviceGraphMemTrim DeviceRegisterAsyncNotification DeviceReset DeviceSetCacheConfig
        DeviceSetGraphMemAttribute DeviceSetLimit DeviceSetMemPool DeviceSetSharedMemConfig DeviceSynchronize
        DeviceUnregisterAsyncNotification DriverGetVersion EGLStreamConsumerAcquireFrame
        EGLStreamConsumerConnect EGLStreamConsumerConnectWithFlags EGLStreamConsumerDisconnect
        EGLStreamConsumerReleaseFrame EGLStreamProducerConnect EGLStreamProducerDisconnect
        EGLStreamProducerPresentFrame EGLStreamProducerReturnFrame EventCreate EventCreateFromEGLSync
        EventCreateWithFlags EventDestroy EventElapsedTime EventQuery EventSynchronize
        ExternalMemoryGetMappedBuffer ExternalMemoryGetMappedMipmappedArray Free FreeArray FreeHost
        FreeMipmappedArray FuncGetAttributes FuncGetName FuncGetParamInfo FuncSetAttribute FuncSetCacheConfig
        FuncSetSharedMemConfig GLGetDevices GLMapBufferObject GLMapBufferObjectAsync GLRegisterBufferObject
        GLSetBufferObjectMapFlags GLSetGLDevice GLUnmapBufferObject GLUnmapBufferObjectAsync
        GLUnregisterBufferObject GetChannelDesc GetDevice GetDeviceCount GetDeviceFlags GetDeviceProperties
        GetErrorName GetErrorString GetExportTable GetFuncBySymbol GetKernel GetLastError GetMipmappedArrayLevel
        GetSurfaceObjectResourceDesc GetSymbolAddress GetSymbolSize GetTextureObjectResourceDesc
        GetTextureObjectResourceViewDesc GetTextureObjectTextureDesc GraphAddChildGraphNode GraphAddDependencies
        GraphAddEmptyNode GraphAddEventRecordNode GraphAddEventWaitNode GraphAddExternalSemaphoresSignalNode
        GraphAddExternalSemaphoresWaitNode GraphAddHostNode GraphAddKernelNode GraphAddMemAllocNode
        GraphAddMemFreeNode GraphAddMemcpyNode GraphAddMemcpyNode1D GraphAddMemcpyNodeFromSymbol
        GraphAddMemcpyNodeToSymbol GraphAddMemsetNode GraphAddNode GraphChildGraphNodeGetGraph GraphClone
        GraphConditionalHandleCreate GraphCreate GraphDebugDotPrint GraphDestroy GraphDestroyNode
        GraphEventRecordNodeGetEvent GraphEventRecordNodeSetEvent GraphEventWaitNodeGetEvent
        GraphEventWaitNodeSetEvent GraphExecChildGraphNodeSetParams GraphExecDestroy
        GraphExecEventRecordNodeSetEvent GraphExecEventWaitNodeSetEvent
        GraphExecExternalSemaphoresSignalNodeSetParams GraphExecExternalSemaphoresWaitNodeSetParams
        GraphExecGetFlags GraphExecHostNodeSetParams GraphExecKernelNodeSetParams GraphExecMemcpyNodeSetParams
        GraphExecMemcpyNodeSetParams1D GraphExecMemcpyNodeSetParamsFromSymbol
        GraphExecMemcpyNodeSetParamsToSymbol GraphExecMemsetNodeSetParams GraphExecNodeSetParams GraphExecUpdate
        GraphExternalSemaphoresSignalNodeGetParams GraphExternalSemaphoresSignalNodeSetParams
        GraphExternalSemaphoresWaitNodeGetParams GraphExternalSemaphoresWaitNodeSetParams GraphGetEdges
        GraphGetNodes GraphGetRootNodes GraphHostNodeGetParams GraphHostNodeSetParams GraphInstantiate
        GraphInstantiateWithFlags GraphKernelNodeCopyAttributes GraphKernelNodeGetAttribute
        GraphKernelNodeGetParams GraphKernelNodeSetAttribute GraphKernelNodeSetParams GraphMemAllocNodeGetParams
        GraphMemFreeNodeGetParams GraphMemcpyNodeGetParams GraphMemcpyNodeSetParams GraphMemcpyNodeSetParams1D
        GraphMemcpyNodeSetParamsFromSymbol GraphMemcpyNodeSetParamsToSymbol GraphMemsetNodeGetParams
        GraphMemsetNodeSetParams GraphNodeFindInClone GraphNodeGetDependencies GraphNodeGetDependentNodes
        GraphNodeGetEnabled GraphNodeGetType GraphNodeSetEnabled GraphNodeSetParams GraphReleaseUserObject
        GraphRemoveDependencies GraphRetainUserObject GraphicsEGLRegisterImage GraphicsGLRegisterBuffer
        GraphicsGLRegisterImage GraphicsMapResources GraphicsResourceGetMappedEglFrame
        GraphicsResourceGetMappedMipmappedArray GraphicsResourceGetMappedPointer GraphicsResourceSetMapFlags
        GraphicsSubResourceGetMappedArray GraphicsUnmapResources GraphicsUnregisterResource
        GraphicsVDPAURegisterOutputSurface GraphicsVDPAURegisterVideoSurface HostAlloc HostGetDevicePointer
        HostGetFlags HostRegister HostUnregister ImportExternalMemory ImportExternalSemaphore InitDevice
        IpcCloseMemHandle IpcGetEventHandle IpcGetMemHandle IpcOpenEventHandle IpcOpenMemHandle
        KernelSetAttributeForDevice LibraryEnumerateKernels LibraryGetGlobal LibraryGetKernel
        LibraryGetKernelCount LibraryGetManaged LibraryGetUnifiedFunction LibraryLoadData LibraryLoadFromFile
        LibraryUnload Malloc Malloc3D Malloc3DArray MallocArray MallocHost MallocManaged MallocMipmappedArray
        MallocPitch MemAdvise MemGetInfo MemPoolCreate MemPoolDestroy MemPoolExportPointer
        MemPoolExportToShareableHandle MemPoolGetAccess MemPoolGetAttribute MemPoolImportFromShareableHandle
        MemPoolImportPointer MemPoolSetAccess MemPoolSetAttribute MemPoolTrimTo MemRangeGetAttribute
        MemRangeGetAttributes MemcpyPeer MemcpyPeerAsync MipmappedArrayGetMemoryRequirements
        MipmappedArrayGetSparseProperties OccupancyAvailableDynamicSMemPerBlock
        OccupancyMaxActiveBlocksPerMultiprocessor OccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        OccupancyMaxActiveClusters OccupancyMaxPotentialClusterSize PeekAtLastError PointerGetAttributes
        ProfilerStart ProfilerStop RuntimeGetVersion SetDevice SetDeviceFlags SetValidDevices StreamCreate
        StreamCreateWithFlags StreamCreateWithPriority StreamDestroy ThreadExchangeStreamCaptureMode
        UserObjectCreate UserObjectRelease UserObjectRetain VDPAUGetDevice VDPAUSetVDPAUDevice
    """,
    ((12, 13), "_ptds"): """
        Memcpy Memcpy2D Memcpy2DArrayToArray Memcpy2DFromArray Memcpy2DToArray Memcpy3D Memcpy3DPeer
        MemcpyArrayToArray MemcpyFromArray MemcpyFromSymbol MemcpyToArray MemcpyToSymbol Memset Memset2D
        Memset3D
    """,
    ((12, 13), "_ptsz"): """
        EventRecord EventRecordWithFlags FreeAsync GetDriverEntryPoint GetDriverEntryPointByVersion
        GraphInstantiateWithParams GraphLaunch GraphUpload LaunchCooperativeKernel LaunchHostFunc LaunchKernel
        LaunchKernelExC MallocAsync MallocFromPoolAsync MemPrefetchAsync Memcpy2DAsync Memcpy2DFromArrayAsync
        Memcpy2DToArrayAsync Memcpy3DAsync Memcpy3DBatchAsync Memcpy3DPeerAsync MemcpyAsync MemcpyBatchAsync
        MemcpyFromArrayAsync MemcpyFromSymbolAsync MemcpyToArrayAsync MemcpyToSymbolAsync Memset2DAsync
        Memset3DAsync MemsetAsync SignalExternalSemaphoresAsync StreamAddCallback StreamAttachMemAsync
        StreamBeginCapture StreamBeginCaptureToGraph StreamCopyAttributes StreamEndCapture StreamGetAttribute
        StreamGetCaptureInfo StreamGetDevice StreamGetFlags StreamGetId StreamGetPriority StreamIsCapturing
        StreamQuery StreamSetAttribute StreamSynchronize StreamUpdateCaptureDependencies StreamWaitEvent
        WaitExternalSemaphoresAsync
    """,
    ((12,), ""): """
        EventElapsedTime_v2 GetDeviceProperties_v2 GraphAddDependencies_v2 GraphAddNode_v2 GraphGetEdges_v2
        GraphNodeGetDependencies_v2 GraphNodeGetDependentNodes_v2 GraphRemoveDependencies_v2
        LaunchCooperativeKernelMultiDevice MemAdvise_v2 SetDoubleForDevice SetDoubleForHost ThreadExit
        ThreadGetCacheConfig ThreadGetLimit ThreadSetCacheConfig ThreadSetLimit ThreadSynchronize
    """,
    ((12,), "_ptsz"): """
        MemPrefetchAsync_v2 SignalExternalSemaphoresAsync_v2 StreamGetCaptureInfo_v2 StreamGetCaptureInfo_v3
        StreamUpdateCaptureDependencies_v2 WaitExternalSemaphoresAsync_v2
    """,
    ((13,), ""): """
        DevResourceGenerateDesc DevSmResourceSplit DevSmResourceSplitByCount DeviceGetDevResource
        DeviceGetExecutionCtx DeviceGetHostAtomicCapabilities DeviceGetP2PAtomicCapabilities ExecutionCtxDestroy
        ExecutionCtxGetDevResource ExecutionCtxGetDevice ExecutionCtxGetId ExecutionCtxRecordEvent
        ExecutionCtxStreamCreate ExecutionCtxSynchronize ExecutionCtxWaitEvent FuncGetParamCount
        GraphConditionalHandleCreate_v2 GraphExecGetId GraphGetId GraphNodeGetContainingGraph
        GraphNodeGetLocalId GraphNodeGetParams GraphNodeGetToolsId GreenCtxCreate LogsCurrent LogsDumpToFile
        LogsDumpToMemory LogsRegisterCallback LogsUnregisterCallback MemGetDefaultMemPool MemGetLocationInfo
        MemGetMemPool MemSetMemPool SubgridCreate SubgridWorkerGridCreate SubgridWorksetCreate
    """,
    ((13,), "_ptsz"): """
        LaunchHostFunc_v2 MemDiscardAndPrefetchBatchAsync MemDiscardBatchAsync MemPrefetchBatchAsync
        Memcpy3DWithAttributesAsync MemcpyWithAttributesAsync StreamBeginRecaptureToGraph StreamGetDevResource
    """,
}
