"""Timing, and printing what was timed as a Markdown table."""

import ctypes
import gc
import re
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pyarrow

warnings.simplefilter("ignore")
RASTERPOLY = str(Path(sys.executable).with_name("rasterpoly"))


def best_time(call, budget=1.0, most=200):
    """The fastest of the runs that fit in `budget` seconds: at least two, unless one takes 10 s.

    Freeing the result is not timed, for anyone. The collector's first look at it is.
    """
    times = []
    gc.collect()
    while len(times) < 2 or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = call()
        gc.collect(0)
        times.append(time.perf_counter() - start)
        del result
        if times[0] > 10:  # longer than any peer takes to compile
            break
    return min(times)


def ours_time(call, **limits):
    call()  # loads or compiles the kernels
    return best_time(call, **limits)


_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def process(*command, runs=1):
    """Seconds and peak MiB of a whole process, started from a small one to inherit none."""
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    return min(tuple(map(float, subprocess.check_output(arguments).split())) for _ in range(runs))


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


class Table:
    def __init__(self, title, *columns):
        self.ratios = []
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    def compare(self, labels, ours, *peers, after=()):
        """A row of times, and the ratio to the fastest peer."""
        self.ratios.append(min(peers) / ours)
        self.row(*labels, *map(duration, (ours, *peers)), f"{self.ratios[-1]:.1f}×", *after)

    def mean(self):
        print(f"\nGeometric mean: {statistics.geometric_mean(self.ratios):.1f}×", flush=True)


def extra_memory(call, beyond_result=False):
    """MiB by which a call raises the process's resident memory at its peak. Linux only."""

    def resident(field):
        gc.collect()
        if field == "VmRSS":
            pyarrow.default_memory_pool().release_unused()
            ctypes.CDLL(None).malloc_trim(0)
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    before = resident("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # forgets the earlier peak
    result = call()
    extra = resident("VmHWM") - (resident("VmRSS") if beyond_result else before)
    del result
    return max(extra, 0)
