"""What the programs in driver_scenarios.py share."""

import ctypes
import os
import tempfile
import traceback

import numpy as np
from cuda.bindings import driver as cu
from numpy.testing import assert_equal

HEADER = ".version 7.8\n.target sm_86\n.address_size 64\n"
SCALE = """
.global .u32 calls = 5;
.const .u32 bias = 0;
.entry scale(.param .u8 factor, .param .u64 data) {
    .reg .b32 %r<4>; .reg .b64 %d<2>;
    mov.u32 %r0, %tid.x; ld.param.u64 %d0, [data]; mad.wide.u32 %d1, %r0, 4, %d0;
    ld.global.u32 %r1, [%d1]; ld.param.u8 %r2, [factor]; ld.const.u32 %r3, [bias];
    mad.lo.u32 %r1, %r1, %r2, %r3; st.global.u32 [%d1], %r1;
    red.global.add.u32 [calls], 1;
}
.entry stop() { trap; }
.entry small() .maxntid 64, 2 { .shared .b8 tile[1024]; st.shared.u8 [tile], 0; }
.entry workspace(.param .u64 out) {
    .reg .b32 %r<3>; .reg .b64 %d<2>;
    mov.u32 %r0, %envreg2; mov.u32 %r1, %envreg1; mov.b64 %d0, {%r0, %r1};
    atom.add.u32 %r2, [%d0+4], 1;
    wait: ld.volatile.u32 %r2, [%d0+4]; mov.u32 %r0, %nctaid.x; .reg .pred %p; setp.lt.u32 %p, %r2, %r0; @%p bra wait;
    ld.param.u64 %d1, [out]; red.global.add.u32 [%d1], %r2;
}
"""
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def ok(result):
    status, *values = result
    assert_equal(status, cu.CUresult.CUDA_SUCCESS)
    return values[0] if len(values) == 1 else values


def fails(name, result):
    assert_equal(result[0].name, f"CUDA_ERROR_{name}")


def start(body=SCALE, devices=""):
    os.environ["PTXEMU_DEVICES"] = devices
    ok(cu.cuInit(0))
    ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
    return ok(cu.cuModuleLoadData((HEADER + body).encode()))


def kernel(module, name):
    return ok(cu.cuModuleGetFunction(module, name.encode()))


def upload(values):
    array = np.array(values, np.uint32)
    pointer = ok(cu.cuMemAlloc(array.nbytes))
    ok(cu.cuMemcpyHtoD(pointer, array, array.nbytes))
    return int(pointer)


def download(pointer, count, dtype=np.uint32):
    array = np.zeros(count, dtype)
    ok(cu.cuMemcpyDtoH(array, pointer, array.nbytes))
    return array.tolist()


def words(*values):
    """A narrower parameter reads the low bytes of its word."""
    return tuple(map(int, values)), (ctypes.c_uint64,) * len(values)


def launch(function, *values, threads=1, shared=0, stream=0):
    return cu.cuLaunchKernel(
        function, 1, 1, 1, threads, 1, 1, shared, stream, words(*values) if values else 0, 0
    )


def sticks(status, result):
    ok(result)
    fails(status, cu.cuCtxSynchronize())
    fails(status, cu.cuMemAlloc(4))
    ok(cu.cuDevicePrimaryCtxReset(0))
    fails(status, cu.cuDevicePrimaryCtxRetain(0))
    assert_equal(ok(cu.cuDeviceGetCount()), 1)


def run_forked(function):
    with tempfile.TemporaryFile("w+") as output:
        if (child := os.fork()) == 0:
            os.dup2(output.fileno(), 2)
            try:
                function()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        output.seek(0)
        return status, output.read()


def plain(symbol, *arguments):
    """Calls an export with no cuda-python in between. A number is passed as a word, and the status is named."""
    words = [ctypes.c_uint64(int(each)) if hasattr(each, "__int__") else each for each in arguments]
    return (cu.CUresult(ctypes.CDLL("libcuda.so.1")[symbol](*words)),)
