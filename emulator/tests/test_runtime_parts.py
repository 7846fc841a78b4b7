"""How the runtime splits a module, so as to load only what is used."""

import pytest

import ptxemu
from ptxemu.dropin.runtime.parts import Parts

MODULE = """.version 8.0
.target sm_86
.address_size 64
// a comment with } and ; and .entry
.global .attribute(.managed) .align 4 .u32 count = 1;
.global .b8 table[2] = {1, 2};
.func (.param .b32 result) helper(.param .b32 given)
{ .reg .b32 %r; ld.global.u32 %r, [count]; }
.entry calls() { { .param .b32 a; call (a), helper, (a); } }
.entry writes() { st.global.u32 [count], 2; st.global.u8 [table+1], 2; }
.entry reads() { .reg .b32 %r; ld.global.u8 %r, [table]; }
.entry broken() {
    no.such.instruction;
}
.entry alone() .maxntid 32 { trap; }
.file 1 "a;{b.cu"
"""


@pytest.mark.parametrize("name", ["calls", "writes", "reads", "count", "table"])
def test_kernels_that_share_variables_stay_together(name):
    assert Parts(MODULE).part_with(name) == {"calls", "writes", "reads", "count", "table", "helper"}


def test_other_kernels_are_not_parsed_and_lines_keep_their_numbers():
    parts = Parts(MODULE)
    module = ptxemu.load(parts.text_of(parts.part_with("alone")))
    with pytest.raises(ptxemu.Fault, match="line 15"):
        ptxemu.launch(module)


def test_a_module_with_indirect_calls_stays_whole():
    parts = Parts(MODULE + ".func f() { p: .callprototype _ (); }")
    assert {"alone", "calls", "f"} <= parts.part_with("broken")
