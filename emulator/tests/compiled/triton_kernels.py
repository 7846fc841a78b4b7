"""Writes triton_*.ptx. Run it from this folder, with Triton installed; it needs no GPU."""

import os
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

os.environ["TRITON_DISABLE_LINE_INFO"] = "1"  # it would hold the paths of the machine


@triton.jit
def add(a, b, out, n):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


@triton.jit
def softmax(rows, out, n):
    column = tl.arange(0, 128)
    i = tl.program_id(0) * n + column
    x = tl.load(rows + i, column < n, other=-float("inf"))
    weights = tl.exp(x - tl.max(x))
    tl.store(out + i, weights / tl.sum(weights), column < n)


@triton.jit
def layer_norm(rows, gain, out, n):
    column = tl.arange(0, 128)
    i = tl.program_id(0) * n + column
    x = tl.load(rows + i, column < n, other=0).to(tl.float32)
    centred = tl.where(column < n, x - tl.sum(x) / n, 0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(out + i, centred * scale * tl.load(gain + column, column < n), column < n)


@triton.jit
def matmul(a, b, out, n):
    span = tl.arange(0, 32)
    row, column = tl.program_id(0) * 32 + span[:, None], tl.program_id(1) * 32 + span[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for k in range(0, n, 32):
        left, right = tl.load(a + row * n + k + span[None, :]), tl.load(b + (k + span[:, None]) * n + column)
        total = tl.dot(left, right, total)
    tl.store(out + row * n + column, total)


for kernel, types in (
    (add, "*fp32 *fp32 *fp32 i32"),
    (softmax, "*fp32 *fp32 i32"),
    (layer_norm, "*bf16 *fp32 *fp16 i32"),
    (matmul, "*fp16 *fp16 *fp32 i32"),
):
    # Known alignment lets Triton vectorise and pipeline its loads.
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(kernel.arg_names))}
    source = triton.compiler.ASTSource(
        kernel, dict(zip(kernel.arg_names, types.split(), strict=True)), {}, aligned
    )
    compiled = triton.compile(source, GPUTarget("cuda", 86, 32), {"num_warps": 4, "num_stages": 3})
    header = f"// Triton {triton.__version__}. Dynamic shared memory: {compiled.metadata.shared} bytes.\n"
    Path(f"triton_{kernel.__name__}.ptx").write_text(header + compiled.asm["ptx"])
