"""Shows whether time and memory grow faster than the work: ten times the threads, and ten times the lines.

Each measurement has a process of its own, on one core. Time is CPU time, once the native handlers are loaded.
Memory is the rise of the peak resident size, apart from the caller's buffer. Exits with 1 if either grows by more
than twice as much as the work.
"""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import ptxemu

GROWTH = 10
MEMORY_FLOOR = 4.0
"""Megabytes. Less is the allocator's noise, and counts as this much in a ratio."""
BLOCK = 250

KERNEL = """.version 8.0
.target sm_86
.address_size 64
.visible .entry k(.param .u64 buffer) {{
    .reg .pred %p; .reg .b32 %i, %n, %r<{registers}>; .reg .b64 %a;
    .local .u32 own[16]; .shared .u32 common;
    ld.param.u64 %a, [buffer]; mov.u32 %i, %ctaid.x; mov.u32 %n, %ntid.x; mov.u32 %r0, %tid.x;
    mad.lo.u32 %i, %i, %n, %r0; mad.wide.u32 %a, %i, 4, %a; ld.global.u32 %r0, [%a];
{body}
    st.global.u32 [%a], %r{last};
}}
"""
EVERY_SPACE = """
    add.u32 %r0, %r0, 1; st.local.u32 [own+4], %r0; st.shared.u32 [common], 1; bar.sync 0;
    ld.local.u32 %r0, [own+4]; ld.shared.u32 %n, [common]; add.u32 %r1, %r0, %n;"""


def many_threads(threads: int) -> tuple[str, int, int]:
    """The module, its threads, and what each adds to its word."""
    return KERNEL.format(registers=2, body=EVERY_SPACE, last=1), threads, 2


def many_lines(lines: int) -> tuple[str, int, int]:
    """As in compiler output, every value has a register of its own, and there are many branches and labels."""
    steps = lines // 4
    body = "\n".join(
        f"add.u32 %r{n + 1}, %r{n}, 1;\nsetp.lt.u32 %p, %i, {n % BLOCK};\n@%p bra L{n};\nxor.b32 %n, %n, {n}; L{n}:"
        for n in range(steps)
    )
    return KERNEL.format(registers=steps + 1, body=body, last=steps), BLOCK, steps


Workload = Callable[[int], tuple[str, int, int]]


def measure(engine: str, workload: Workload, size: int) -> tuple[float, float]:
    """Seconds and megabytes to load the module and launch it."""
    os.environ.update(PTXEMU_ENGINE=engine, PTXEMU_THREADS="1")
    ptxemu.launch(workload(BLOCK)[0], np.zeros(BLOCK, np.uint32), block=BLOCK)
    ptx, threads, added = workload(size)
    buffer = np.ones(threads, np.uint32)
    peak, started = _peak(), time.process_time()
    ptxemu.launch(ptx, buffer, grid=threads // BLOCK, block=BLOCK)
    measured = time.process_time() - started, _peak() - peak
    if not (buffer == 1 + added).all():
        raise RuntimeError(f"{workload.__name__} gave a wrong result on {engine}")
    return measured


def _peak() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main() -> int:
    worst = 0.0
    print(f"{'engine':8}{'work':>34}{'CPU seconds':>18}{'ratio':>7}{'peak MB':>16}{'ratio':>7}")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for workload, unit, size in ((many_threads, "threads", 10**6), (many_lines, "lines", 10**4)):
            for engine in ("numpy", "native"):
                (short, small), (long, large) = (
                    pool.submit(measure, engine, workload, each).result() for each in (size, GROWTH * size)
                )
                slower, larger = long / short, max(large, MEMORY_FLOOR) / max(small, MEMORY_FLOOR)
                worst = max(worst, slower, larger)
                work = f"{size:,} -> {GROWTH * size:,} {unit}"
                seconds, megabytes = f"{short:.3f} -> {long:.3f}", f"{small:.0f} -> {large:.0f}"
                print(
                    f"{engine:8}{work:>34}{seconds:>18}{slower:7.1f}{megabytes:>16}{larger:7.1f}", flush=True
                )
    return int(worst > 2 * GROWTH)


if __name__ == "__main__":
    sys.exit(main())
