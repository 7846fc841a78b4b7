static cudaGraphExec_t instance_of(cudaGraph_t graph) {
    cudaGraphExec_t made;
    OK(cudaGraphInstantiate(&made, graph));
    return made;
}

static int after_launch(cudaGraphExec_t instance, int *number) {
    OK(cudaGraphLaunch(instance, 0));
    return fetch(number);
}

SCENARIO(built_graph) {
    int *number = zeros<int>(), digit = 1, back = 0;
    void *arguments[] = {&number, &digit};
    cudaKernelNodeParams launch = {(void *)append_digit, dim3(1), dim3(1), 0, arguments};
    cudaMemsetParams clear = {number, 0, 0, 4, 1, 1};
    cudaGraph_t graph, child, clone;
    cudaGraphNode_t cleared, first, inner, second, copied, found;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &launch));
    digit = 2;
    OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &launch));
    OK(cudaGraphAddChildGraphNode(&second, graph, &first, 1, child));
    OK(cudaGraphAddMemcpyNode1D(&copied, graph, &second, 1, &back, number, 4, cudaMemcpyDeviceToHost));
    OK(cudaGraphAddMemsetNode(&cleared, graph, nullptr, 0, &clear));
#if CUDART_VERSION >= 13000
    OK(cudaGraphAddDependencies(graph, &cleared, &first, nullptr, 1));
#else
    OK(cudaGraphAddDependencies(graph, &cleared, &first, 1));
#endif
    size_t count = 1;
    OK(cudaGraphGetRootNodes(graph, &found, &count));
    cudaGraphExec_t instance = instance_of(graph);
    REQUIRE(found == cleared && after_launch(instance, number) == 12 && back == 12);

    digit = 3;
    OK(cudaGraphExecKernelNodeSetParams(instance, first, &launch));
    REQUIRE(after_launch(instance, number) == 32);

    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&found, cleared, clone));
    OK(cudaGraphDestroyNode(found));
    REQUIRE(after_launch(instance_of(clone), number) == 3212 && after_launch(instance_of(graph), number) == 12);
}

static cudaGraph_t captured(int *number, const char *digits) {
    cudaStream_t stream;
    cudaGraph_t graph;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(number, 0, 4, stream));
    for (; *digits; digits++) append_digit<<<1, 1, 0, stream>>>(number, *digits - '0');
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

SCENARIO(captured_graph) {
    int *number = zeros<int>();
    cudaGraphExec_t instance = instance_of(captured(number, "12"));
    REQUIRE(fetch(number) == 0 && after_launch(instance, number) == 12);
    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphExecUpdate(instance, captured(number, "34"), &outcome));
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(instance, captured(number, "567"), &outcome));
    REQUIRE(outcome.result == cudaGraphExecUpdateErrorTopologyChanged && after_launch(instance, number) == 34);
}

SCENARIO(graph_with_memory) {
    int *number = zeros<int>();
    cudaGraph_t graph;
    cudaGraphNode_t allocated, filled, copied, freed;
    cudaMemAllocNodeParams wanted = {};
    wanted.poolProps.allocType = cudaMemAllocationTypePinned;
    wanted.poolProps.location = {cudaMemLocationTypeDevice, 0};
    wanted.bytesize = 4;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemAllocNode(&allocated, graph, nullptr, 0, &wanted));
    cudaMemsetParams fill = {wanted.dptr, 0, 77, 4, 1, 1};
    OK(cudaGraphAddMemsetNode(&filled, graph, &allocated, 1, &fill));
    OK(cudaGraphAddMemcpyNode1D(&copied, graph, &filled, 1, number, wanted.dptr, 4, cudaMemcpyDeviceToDevice));
    OK(cudaGraphAddMemFreeNode(&freed, graph, &copied, 1, wanted.dptr));
    cudaGraphExec_t instance = instance_of(graph);
    REQUIRE(after_launch(instance, number) == 77 && after_launch(instance, number) == 77);
    GIVES(cudaErrorInvalidValue, cudaMemset(wanted.dptr, 0, 4));
}
