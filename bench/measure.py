"""The process behind a trial: takes it as JSON, and prints its figures as JSON."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bench import agreement
from bench.runners import RUNNERS
from bench.suite import SUITE
from bench.trial import Trial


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


def peak_megabytes() -> float:
    # Unlike getrusage, this does not count the parent's memory from before the exec.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def measure(trial: Trial) -> Iterator[dict[str, float]]:
    """Yields the figures so far each time that the outputs behind them have been checked."""
    case, folder = SUITE[trial.case], Path(trial.folder)
    runner = RUNNERS[trial.runtime](trial, dict(np.load(case.inputs(folder))))
    figures = {
        "create_ms": milliseconds(lambda: runner.open(case.model(folder))),
        "first_run_ms": milliseconds(runner.run_host_to_host),
        "host_to_host_ms": steady_milliseconds(runner.run_host_to_host, trial.seconds),
        "peak_mb": peak_megabytes(),
    }
    expected = list(np.load(case.outputs(folder)).values())

    def checked(answer: list[agreement.Array], how: str) -> dict[str, float]:
        worst = max(agreement.difference(*pair) for pair in zip(answer, expected, strict=True))
        if worst >= agreement.FLOAT32:
            sys.exit(f"{how}, it differs from ORT's CPU by {worst:.1e}")
        figures["difference"] = max(worst, figures.get("difference", 0))
        return figures

    yield checked(runner.run_host_to_host(), "host to host")
    if trial.on_gpu:
        runner.bind_on_gpu()
        figures["on_gpu_ms"] = steady_milliseconds(runner.run_on_gpu, trial.seconds)
        yield checked(runner.outputs_on_gpu(), "with data on the GPU")


if __name__ == "__main__":
    for so_far in measure(Trial(**json.loads(sys.argv[1]))):
        print(json.dumps(so_far), flush=True)
