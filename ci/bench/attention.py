"""Writes attention.ptx. Run it from this folder, with Triton installed; it needs no GPU."""

import os
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

os.environ["TRITON_DISABLE_LINE_INFO"] = "1"  # it would hold the paths of the machine


@triton.jit
def attention(out, queries, keys, values):
    """One head of 64 over 512 tokens, with the softmax taken as the keys stream past."""
    span = tl.arange(0, 64)
    tile = span[:, None] * 64 + span[None, :]
    q = tl.load(queries + tl.program_id(0) * 4096 + tile)
    top, total = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    mixed = tl.zeros((64, 64), tl.float32)
    for start in range(0, 512 * 64, 4096):
        scores = tl.dot(q, tl.trans(tl.load(keys + start + tile))) * 0.125
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        mixed = tl.dot(weights.to(tl.float16), tl.load(values + start + tile), mixed * shrink[:, None])
        top, total = new_top, total * shrink + tl.sum(weights, 1)
    tl.store(out + tl.program_id(0) * 4096 + tile, mixed / total[:, None])


types = dict(zip(attention.arg_names, ["*fp32", "*fp16", "*fp16", "*fp16"], strict=True))
source = triton.compiler.ASTSource(attention, types, {}, {(n,): [["tt.divisibility", 16]] for n in range(4)})
compiled = triton.compile(source, GPUTarget("cuda", 86, 32), {"num_warps": 4, "num_stages": 3})
header = f"// Triton {triton.__version__}. Dynamic shared memory: {compiled.metadata.shared} bytes.\n"
Path("attention.ptx").write_text(header + compiled.asm["ptx"])
