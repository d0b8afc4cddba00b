"""The process behind a trial: takes it as JSON, and prints its figures as JSON."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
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


def measure(trial: Trial) -> dict[str, float]:
    case, folder = SUITE[trial.case], Path(trial.folder)
    runner = RUNNERS[trial.runtime](trial, dict(np.load(case.inputs(folder))))
    figures = {
        "create_ms": milliseconds(lambda: runner.open(case.model(folder))),
        "first_run_ms": milliseconds(runner.run_host_to_host),
        "host_to_host_ms": steady_milliseconds(runner.run_host_to_host, trial.seconds),
        "peak_mb": peak_megabytes(),
    }
    answers = [runner.run_host_to_host()]
    if trial.on_gpu:
        runner.bind_on_gpu()
        figures["on_gpu_ms"] = steady_milliseconds(runner.run_on_gpu, trial.seconds)
        answers.append(runner.outputs_on_gpu())

    expected = list(np.load(case.outputs(folder)).values())
    pairs = [pair for answer in answers for pair in zip(answer, expected, strict=True)]
    figures["difference"] = max(agreement.difference(*pair) for pair in pairs)
    if figures["difference"] >= agreement.FLOAT32:
        sys.exit(f"differs from ORT's CPU by {figures['difference']:.1e}")
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(Trial(**json.loads(sys.argv[1])))))
