"""Timing a function, or a whole process with its peak memory."""

import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("collapsescope")

# A child starts with its parent's peak memory, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Row(NamedTuple):
    measure: str
    result: str


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} of CPU), {self.megabytes:.0f} MB"


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = found[1] if (found := re.search(r"model name\s*: (.*)", info)) else platform.processor()
    vnni = "with" if "vnni" in info else "without"
    return f"{name}, {os.cpu_count()} cores, {vnni} VNNI; Python {platform.python_version()}"


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process_cost(command: Sequence[object], repeats: int = 3) -> Cost:
    """The medians over several runs."""
    costs = []
    for _ in range(repeats):
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, cpu_seconds, peak = map(float, done.stdout.split())
        costs.append(
            (seconds, cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
        )
    return Cost(*map(statistics.median, zip(*costs, strict=True)))
