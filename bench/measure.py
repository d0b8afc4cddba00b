"""The process behind a trial: takes it as JSON, and prints its figures as JSON."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench import agreement
from bench.decoders import Decoder, FixedCache, decoder_for
from bench.llama import POSITIONS
from bench.meters import (
    gpu_megabytes,
    milliseconds,
    peak_megabytes,
    steady_milliseconds,
    wait_for_tuning,
)
from bench.peers import LlamaCpp, LlamaCppDecoder, OpenVino
from bench.runners import OnnxRuntime, Runner, Sanderling
from bench.suite import (
    CASES,
    CHECKED_LENGTHS,
    CHECKED_PLACES,
    DECODED_TOKENS,
    FIRST_TOKENS,
    IDLE_MODEL,
    LONG_REPEATS,
    VARIED_LENGTHS,
    Llama,
    cut_to,
)
from bench.trial import Trial

Figures = dict[str, float]


def runner_for(trial: Trial, inputs: dict[str, agreement.Array]) -> Runner:
    if trial.runtime == "torch":
        from bench.torch_runner import Torch

        return Torch(trial, inputs)
    runners: dict[str, type[Runner]] = {
        "ort": OnnxRuntime,
        "openvino": OpenVino,
        "llama.cpp": LlamaCpp,
    }
    return runners.get(trial.runtime, Sanderling)(trial, inputs)


def with_difference(
    figures: Figures,
    answer: list[agreement.Array],
    expected: list[agreement.Array],
    tolerance: float,
    how: str,
) -> Figures:
    worst = max(agreement.difference(*pair) for pair in zip(answer, expected, strict=True))
    if worst >= tolerance:
        sys.exit(f"{how}, it differs from ORT's CPU by {worst:.1e}")
    figures["difference"] = max(worst, figures.get("difference", 0))
    return figures


def measure_language(trial: Trial, llama: Llama) -> Iterator[Figures]:
    """The tokens are given, so that both runtimes do the same work and nothing is sampled."""
    case, folder = CASES[trial.case], Path(trial.folder)
    tokens = np.load(case.inputs(folder))["input_ids"]
    expected = list(np.load(case.outputs(folder))["logits"])
    runner = runner_for(trial, {})
    is_gguf = isinstance(runner, LlamaCpp)
    idle_session = idle_mb = None
    if trial.on_gpu and not is_gguf:
        runner.open(folder / IDLE_MODEL)
        idle_session, idle_mb = runner.session, gpu_megabytes()  # It keeps the device open.
    model = case.capturable_model(folder) if runner.captures else case.model(folder)
    runner.open(model)
    del idle_session
    decoder = LlamaCppDecoder(runner, llama) if is_gguf else decoder_for(runner, llama)
    answers: list[agreement.Array] = []

    def prompt(count: int) -> None:
        decoder.restart()
        decoder.feed(tokens[:, :count])

    def tuned_milliseconds(work: Callable[[], None]) -> float:
        if trial.tunes:
            steady_milliseconds(work, 0)
            wait_for_tuning(work)
        return steady_milliseconds(work, trial.seconds)

    def decode() -> None:
        for place in range(FIRST_TOKENS, FIRST_TOKENS + DECODED_TOKENS):
            decoder.feed(tokens[:, place : place + 1])
            logits = decoder.logits()
            if place in CHECKED_PLACES:
                answers.append(logits[0, 0].copy())

    times = []
    for _ in range(3 if trial.on_gpu else 2):
        prompt(FIRST_TOKENS)
        answers[:] = [decoder.logits()[0, -1].copy()]
        times.append(milliseconds(decode))
    figures = {"token_ms": min(times[1:]) / DECODED_TOKENS}
    if idle_mb is not None:
        cache_bytes = len(llama.slots) * llama.cache(decoder.length).nbytes
        needed_mb = (model.with_suffix(".data").stat().st_size + cache_bytes) / 1e6
        figures["gpu_mb"] = (gpu_megabytes() or 0) - idle_mb
        figures["gpu_multiple"] = figures["gpu_mb"] / needed_mb
    yield with_difference(figures, answers, expected[: len(answers)], case.tolerance, "decoding")

    def with_last_row() -> Figures:
        figures["last_row_ms"] = tuned_milliseconds(lambda: prompt(tokens.size))
        last = [decoder.logits()[0, 0]]
        return with_difference(figures, last, expected[-1:], case.tolerance, "for the last row")

    def with_long_prompt() -> Figures:
        def long_prompt() -> None:
            decoder.restart()
            decoder.feed(np.tile(tokens, LONG_REPEATS))

        figures["long_prompt_ms"] = tuned_milliseconds(long_prompt)
        last, right = [decoder.logits()[0, 0]], list(np.load(case.outputs(folder))["after_long"])
        return with_difference(figures, last, right, case.tolerance, "after a long prompt")

    if is_gguf:
        yield with_last_row()
        yield with_long_prompt()
        return
    figures["prompt_ms"] = tuned_milliseconds(lambda: prompt(tokens.size))
    answers = list(decoder.logits()[0, CHECKED_PLACES])
    yield with_difference(figures, answers, expected, case.tolerance, "for a prompt")
    if trial.runtime != "sanderling":
        return

    def early_steps(some: Decoder) -> float:
        some.restart()
        some.feed(tokens[:, :FIRST_TOKENS])
        steps = np.split(tokens[:, FIRST_TOKENS : 2 * FIRST_TOKENS], FIRST_TOKENS, 1)
        return sum(milliseconds(partial(some.feed, token)) for token in steps)

    fixed = FixedCache(runner, llama, POSITIONS)
    turns = np.min([[early_steps(decoder), early_steps(fixed)] for _ in range(3)], 0)
    figures["fixed_multiple"] = float(turns[1] / turns[0])
    last = [fixed.logits()[0, 0]]
    yield with_difference(figures, last, expected[1:2], case.tolerance, "with a fixed cache")

    if llama.is_plain:
        runner.open(case.last_row_model(folder))
        decoder = decoder_for(runner, llama)
        yield with_last_row()
        yield with_long_prompt()


def measure_varied(trial: Trial) -> Iterator[Figures]:
    case, folder = CASES[trial.case], Path(trial.folder)
    inputs = dict(np.load(case.inputs(folder)))
    runner = runner_for(trial, inputs)
    runner.open(case.model(folder))
    feeds = [cut_to(length, inputs) for length in VARIED_LENGTHS]

    def run_all() -> None:
        for feed in feeds:
            runner.session.run(None, feed)

    figures = {"host_to_host_ms": steady_milliseconds(run_all, trial.seconds) / len(feeds)}
    answers = [runner.session.run(None, cut_to(length, inputs))[0] for length in CHECKED_LENGTHS]
    expected = list(np.load(case.outputs(folder)).values())
    yield with_difference(figures, answers, expected, case.tolerance, "as lengths vary")


def measure_fixed(trial: Trial) -> Iterator[Figures]:
    case, folder = CASES[trial.case], Path(trial.folder)
    runner = runner_for(trial, dict(np.load(case.inputs(folder))))
    create_ms = milliseconds(lambda: runner.open(case.model(folder)))
    figures = {
        "start_ms": create_ms + milliseconds(runner.run_host_to_host),
        "host_to_host_ms": steady_milliseconds(runner.run_host_to_host, trial.seconds),
        "peak_mb": peak_megabytes(),
    }
    if trial.tunes:
        figures["untuned_ms"] = figures["host_to_host_ms"]
        figures["tuning_s"] = wait_for_tuning(runner.run_host_to_host)
        figures["host_to_host_ms"] = steady_milliseconds(runner.run_host_to_host, trial.seconds)
    expected = list(np.load(case.outputs(folder)).values())

    def checked(answer: list[agreement.Array], how: str) -> Figures:
        is_rough = case.float16 and trial.runtime == "ort"
        tolerance = agreement.PEER_FLOAT16 if is_rough else case.tolerance
        return with_difference(figures, answer, expected, tolerance, how)

    yield checked(runner.run_host_to_host(), "host to host")
    if trial.on_gpu:
        runner.bind_on_gpu()
        figures["on_gpu_ms"] = steady_milliseconds(runner.run_on_gpu, trial.seconds)
        yield checked(runner.outputs_on_gpu(), "with data on the GPU")


def measure(trial: Trial) -> Iterator[Figures]:
    """Yields the figures so far each time that the outputs behind them have been checked."""
    case = CASES[trial.case]
    if case.llama:
        return measure_language(trial, case.llama)
    return measure_varied(trial) if case.varies else measure_fixed(trial)


if __name__ == "__main__":
    for so_far in measure(Trial(**json.loads(sys.argv[1]))):
        print(json.dumps(so_far), flush=True)
