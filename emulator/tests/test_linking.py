"""How the stand-ins link PTX modules."""

import numpy as np
import pytest

import ptxemu
from ptxemu.dropin.gpu.linking import link

HEADER = ".version 8.0 .target sm_86 .address_size 64\n"
CALLER = """
.file 1 "own.cu"
.global .u32 own;
.extern .func stop();
.visible .entry k() {
    .loc 1 3 0
    call stop;
}
"""
CALLEE = """
.global .u32 own;
.visible .func stop() {
    .loc 1 5 0
    .loc 2 7 0, function_name $L__info_string0, inlined_at 1 5 0
    trap;
}
.file 1 "outer.cu"
.file 2 "own.h"
.section .debug_str { $L__info_string0: .b8 0 }
"""
ALIASED = """
.func (.param .u32 r) seven() { st.param.u32 [r], 7; }
.func (.param .u32 r) other();
.alias other, seven;
.visible .entry k(.param .u64 out) {
    .reg .b32 %r; .reg .b64 %d; .param .u32 r;
    call (r), other; ld.param.u32 %r, [r]; ld.param.u64 %d, [out]; st.global.u32 [%d], %r;
}
"""


@pytest.mark.parametrize("order", [1, -1])
def test_a_fault_in_linked_code_names_its_source_line(order):
    module = ptxemu.load(link([HEADER + CALLER, HEADER + CALLEE][::order]))
    with pytest.raises(ptxemu.Fault, match=r"from own\.h:7"):
        ptxemu.launch(module)


def test_an_alias_follows_a_function_that_is_renamed():
    out = np.zeros(1, np.uint32)
    ptxemu.launch(ptxemu.load(link([HEADER + ".func seven() { trap; }", HEADER + ALIASED])), out)
    assert out[0] == 7
