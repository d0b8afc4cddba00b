"""The process behind a trial of bench.serving: takes it as JSON, and prints its figures."""

import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench.agreement import Array
from bench.measure import Figures, runner_for, with_difference
from bench.meters import milliseconds, resident_megabytes
from bench.suite import CALLERS, CASES, CHECKED_LENGTHS, LOADED_CASE, VARIED_LENGTHS, cut_to
from bench.trial import Trial


class Server:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.case, self.folder = trial, CASES[trial.case], Path(trial.folder)
        inputs = dict(np.load(self.case.inputs(self.folder)))
        runner = runner_for(trial, inputs)
        runner.open(self.case.model(self.folder))
        self.session = runner.session
        self.feeds = {length: cut_to(length, inputs) for length in VARIED_LENGTHS}
        self.answers: dict[int, Array] = {}

    def serve(self, callers: int, goes_on: Callable[[], bool]) -> list[float]:
        """Each caller sends its next request as soon as it has an answer. Gives each one's ms."""

        def requests() -> Iterator[int]:
            """In whole rounds, so that every runtime gets the same mix."""
            yield from VARIED_LENGTHS
            while goes_on():
                yield from VARIED_LENGTHS

        lengths, lock = requests(), threading.Lock()

        def call(_: int) -> list[float]:
            times: list[float] = []
            while True:
                with lock:
                    length = next(lengths, None)
                if length is None:
                    return times
                start = time.perf_counter()
                (answer,) = self.session.run(None, self.feeds[length])
                times.append(1e3 * (time.perf_counter() - start))
                if length in CHECKED_LENGTHS:
                    self.answers[length] = answer

        with ThreadPoolExecutor(callers) as pool:
            return [each for times in pool.map(call, range(callers)) for each in times]

    def serve_for(self, callers: int, seconds: float) -> list[float]:
        end = time.perf_counter() + seconds
        return self.serve(callers, lambda: time.perf_counter() < end)

    def checked(self, figures: Figures, how: str) -> Figures:
        answers = [self.answers.pop(length) for length in CHECKED_LENGTHS]
        expected = list(np.load(self.case.outputs(self.folder)).values())
        return with_difference(figures, answers, expected, self.case.tolerance, how)

    def cost_of_second_caller(self) -> Figures:
        before, held = self.session.get_statistics(), resident_megabytes()
        self.serve_for(2, 0)
        after = self.session.get_statistics()
        return {
            "second_mb": resident_megabytes() - held,
            "workspace_mb": (after.plan_bytes - before.plan_bytes) / 1e6,
            "weights_mb": after.weight_bytes / 1e6,
        }

    def stall_by_loading(self) -> Figures:
        """A language model is loaded up to its first token, which is when its weights are read."""
        case = CASES[LOADED_CASE]
        assert case.llama
        feed = {name: np.ones((1, 1), np.int64) for name in ("input_ids", "attention_mask")}
        feed |= {f"past_key_values.{slot}": case.llama.cache(0) for slot in case.llama.slots}
        other = runner_for(self.trial, {})

        def load() -> None:
            other.open(case.model(self.folder))
            other.session.run(None, feed)

        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(milliseconds, load)
            disturbed = self.serve(1, lambda: not loading.done())
        return {
            "disturbed_ms": max(disturbed),
            "alone_ms": max(self.serve_for(1, loading.result() / 1e3)),
            "loading_ms": loading.result(),
            "loaded_mb": other.session.get_statistics().weight_bytes / 1e6,
        }


def measure(trial: Trial) -> Iterator[Figures]:
    """Yields the figures so far each time that the outputs behind them have been checked."""
    server = Server(trial)
    server.serve_for(1, 0)
    is_ours = trial.runtime == "sanderling"
    figures = server.cost_of_second_caller() if is_ours else {}
    server.serve_for(max(CALLERS), 0)
    for callers in CALLERS:
        start = time.perf_counter()
        times = server.serve_for(callers, trial.seconds)
        figures[f"rate{callers}"] = len(times) / (time.perf_counter() - start)
        figures[f"p99_ms{callers}"] = float(np.percentile(times, 99))
        yield server.checked(figures, f"with {callers} threads")
    if is_ours and trial.on_gpu:
        yield server.checked(figures | server.stall_by_loading(), "beside a session that loads")


if __name__ == "__main__":
    for so_far in measure(Trial(**json.loads(sys.argv[1]))):
        print(json.dumps(so_far), flush=True)
