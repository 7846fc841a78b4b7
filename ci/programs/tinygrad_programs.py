"""Programs in tinygrad. Each has the rows and the answer of the CUDA source of its name."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from tinygrad import Tensor, dtypes
from tinygrad.codegen import to_program
from tinygrad.dtype import DType
from tinygrad.helpers import Target
from tinygrad.renderer.ptx import PTXRenderer
from tinygrad.uop.ops import Ops

ROWS = 3


def gemm(rows: Tensor) -> Tensor:
    return rows[:, 0].matmul(rows[:, 1].transpose(1, 2), dtype=dtypes.float32)


PROGRAMS = {
    "tree_sum": ((512,), dtypes.uint32, lambda rows: rows.sum(1)),
    "prefix_sum": ((128,), dtypes.uint32, lambda rows: rows.cumsum(1)),
    "transpose": ((16, 32), dtypes.uint32, lambda rows: rows.transpose(1, 2).contiguous()),
    "gemm_f32": ((2, 32, 64), dtypes.float32, gemm),
    "gemm_f16": ((2, 32, 64), dtypes.float16, gemm),
}


def compiled(
    row: tuple[int, ...], element: DType, function: Callable[[Tensor], Tensor]
) -> tuple[str, dict[str, object]]:
    (call,) = function(Tensor.empty(ROWS, *row, dtype=element, device="NULL")).schedule_linear().src
    tree = call.src[0]
    # tinygrad numbers the output first, and a probe takes it second.
    buffers = [node for node in tree.toposort() if node.op is Ops.PARAM]
    swapped = {node: node.replace(arg=replace(node.arg, slot=1 - node.arg.slot)) for node in buffers}
    renderer = PTXRenderer(Target("CUDA", "PTX", "sm_86"))
    program = to_program(tree.substitute(swapped, walk=True), renderer)
    launch = {"grid": program.arg.global_size, "block": program.arg.local_size}
    return program.src[-1].arg.decode(), launch


def builds() -> Iterator[tuple[str, Callable[[], tuple[str, dict[str, object]]]]]:
    for name, program in PROGRAMS.items():
        yield f"{name}.tinygrad", partial(compiled, *program)
