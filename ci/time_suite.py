"""Times `ptxconform run` with the given arguments, and finds the peak memory of all its processes together."""

import contextlib
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

SAMPLE_SECONDS = 0.5


def resident_bytes(root: int) -> int:
    """Of a process and all below it. Pages that they share count once for each."""
    parents, pages = {}, {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # it may end meanwhile
            pid, fields = int(status.parent.name), status.read_text().rpartition(")")[2].split()
            parents[pid], pages[pid] = int(fields[1]), int(fields[21])
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return sum(pages.get(pid, 0) for pid in family) * os.sysconf("SC_PAGE_SIZE")


def main() -> int:
    start, peak = time.monotonic(), 0
    run = subprocess.Popen([sys.executable, "-m", "ptxconform", "run", *sys.argv[1:]])
    while run.poll() is None:
        peak = max(peak, resident_bytes(run.pid))
        time.sleep(SAMPLE_SECONDS)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{time.monotonic() - start:.0f} s, {cpu:.0f} s of CPU, {peak / 1e6:.0f} MB at the peak")
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
