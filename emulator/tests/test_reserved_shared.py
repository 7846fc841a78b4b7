"""The shared memory that the driver reserves is there for a kernel that asks, and hides no overrun."""

import numpy as np
import pytest

import ptxemu
from cuda_compilers import module_of
from machine_support import engine, fault_of, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("engine")

ASK = "mov.u32 %r0, %reserved_smem_offset_begin;"
TILE = ".shared .b32 tile[5];"


def test_a_tile_of_two_warps_reduces():
    values = np.arange(256, dtype=np.int32) ** 2
    tiles = values[::-1].reshape(4, 64).copy()
    ptxemu.launch(module_of("wide_tiles", "O3"), values, block=256, timeout=60)
    assert values.tolist() == (tiles.sum(axis=1, keepdims=True) - tiles).ravel().tolist()


def test_the_whole_reserve_can_be_written_and_is_apart_from_the_variables():
    body = f"""{ASK} mad.lo.u32 %r1, %t, 4, %r0; st.shared.u32 [tile], 7; bar.sync 0;
        st.shared.u32 [%r1], %t; bar.sync 0;
        ld.shared.u32 %r2, [%r1]; ld.shared.u32 %r3, [tile]; add.u32 %r2, %r2, %r3; st.global.u32 [%mine], %r2;"""
    assert run(body, TILE, block=256).tolist() == list(range(7, 263))


@pytest.mark.parametrize("ask", ["", ASK])
def test_the_first_word_past_a_kernels_own_memory_is_out_of_bounds(ask):
    fault = fault_of(f"{ask}\nst.shared.u32 [tile+20], 1; // here", TILE)
    assert fault.kind == "out of bounds"
    assert "offset 20 of tile, which has 20" in str(fault)


def test_the_reserve_counts_towards_no_limit_or_total():
    body = f"{ASK} st.shared.b8 [all+49151], 1; mov.u32 %r1, %total_smem_size; st.global.u32 [%mine], %r1;"
    assert run(body, ".shared .b8 all[49152];", shared=51 << 10)[0] == 99 << 10
    with pytest.raises(ptxemu.Fault, match="between 0 and 52224"):
        run(body, ".shared .b8 all[49152];", shared=(51 << 10) + 1)
