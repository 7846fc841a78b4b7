"""ldmatrix and movmatrix. An 8x8 matrix of 16-bit elements is one register, and each quad holds a row."""

import numpy as np

from ptxemu.interface import Threads
from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, collective, newer
from ptxemu.numeric.arrays import Array


def _transpose(words: Array) -> Array:
    """Of shape (warps, 32)."""
    elements = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 8)
    return elements.swapaxes(1, 2).reshape(-1, 64).view(np.uint32)


@collective(
    "ldmatrix.sync.aligned.m8n8.num{.trans}{.space}.b16 d:b32*num, [a]",
    braced="d",
    num="x1 x2 x4",
    space="shared shared::cta",
    since=Since(6.5, 75),
    needs={"shared::cta": Since(7.8)},
)
def ldmatrix(threads: Threads, form: Form, a: Array) -> list[Array]:
    """Each eight lanes give the addresses of one matrix's rows. Those of further lanes are not used."""
    count = int(form["num"][1])
    if count < 4:
        a = threads.from_warp(threads.by_warp(a)[:, np.arange(32) % (8 * count)])
    rows = np.stack([threads.by_warp(word) for word in threads.load(form.space, a, 32, 4)], axis=-1)
    matrices = rows.reshape(-1, 4, 32).swapaxes(0, 1)[:count]
    return [threads.from_warp(_transpose(words) if "trans" in form else words) for words in matrices]


@collective("movmatrix.sync.aligned.m8n8.trans.b16 d:b32, a:b32", no_constants="a", since=Since(7.8, 75))
def movmatrix(threads: Threads, form: Form, a: Array) -> Array:
    return threads.from_warp(_transpose(threads.by_warp(a)))


newer("ldmatrix.shape...", 100, shape="m16n16 m8n16")
newer("stmatrix.m16n8...", 100)
newer("stmatrix.m8n8...", 90)
newer("wgmma...", 90)
newer("tcgen05...", 100)
