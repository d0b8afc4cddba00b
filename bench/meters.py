"""Clocks and memory gauges."""

import re
import resource
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def repeat(work: Callable[[], object], seconds: float, at_least: int) -> list[float]:
    end = time.perf_counter() + seconds
    times: list[float] = []
    while len(times) < at_least or time.perf_counter() < end:
        times.append(milliseconds(work))
    return times


def steady_milliseconds(work: Callable[[], object], seconds: float) -> float:
    repeat(work, seconds / 4, at_least=1)
    return statistics.median(repeat(work, seconds, at_least=3))


def wait_for_tuning(work: Callable[[], object]) -> float:
    """Rests until this process is idle, and gives the seconds that took."""
    seconds = milliseconds(wait_until_idle) / 1e3
    repeat(work, 1, at_least=1)  # A GPU that has rested has slowed its clock.
    return seconds


def wait_until_idle() -> None:
    pause_s, busy_share = 0.4, 0.02
    while True:
        before = time.process_time()
        time.sleep(pause_s)
        if time.process_time() - before < busy_share * pause_s:
            return


def peak_megabytes() -> float:
    # Unlike getrusage, this does not count the parent's memory from before the exec.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def gpu_megabytes() -> float | None:
    """What is in use on the first GPU, by its driver's count. Only NVIDIA's is asked."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query).split()[0]) * 2**20 / 1e6
