"""Races Sanderling against itself, to judge what it chooses: python -m bench.choices [PART...]"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import onnx

from bench import agreement, trial
from bench.decoders import GrowingCache
from bench.exporters import ROOT, export_missing
from bench.llama import Writer
from bench.meters import gpu_megabytes, steady_milliseconds
from bench.report import Row, number, table, times
from bench.runners import Sanderling
from bench.suite import CASES, LARGE
from bench.trial import Trial

FOLDER = ROOT / "build/bench"
SECONDS = 0.3


def figures_of(case: str, provider: str, **options: str) -> dict[str, float]:
    export_missing([case], FOLDER)
    plain = Trial(case, str(FOLDER), provider, "sanderling", SECONDS, 0)
    result = trial.run(replace(plain, options=options), restarts=False)
    if result.problem:
        sys.exit(f"{case} on {provider}: {result.problem}")
    return result.figures


def default_provider() -> Iterator[Row]:
    yield ["Host to host (ms)", "Default", "CPU", "WebGPU", "The better over the default"]
    for case in "lstm-b1", "encodec-b1", "mobilenetv2-b1-qdq", "minilm-q8-b1":
        runs = figures_of(case, "default"), figures_of(case, "cpu")
        ms = [f["host_to_host_ms"] for f in (*runs, figures_of(case, "webgpu", tuning="0"))]
        yield [CASES[case].title, *map(number, ms), times(min(ms[1:]) / ms[0])]


def tuning() -> Iterator[Row]:
    yield ["Host to host (ms)", "Starting from", "Before tuning", "After", "Tuning took (s)"]
    starts = {"measured": {}, "16 cores": {"cores": "16"}, "default limits": {"limits": "default"}}
    for case in "minilm-b1", "vit-b1":
        for start, options in starts.items():
            found = figures_of(case, "webgpu", **options)
            cells = found["untuned_ms"], found["host_to_host_ms"], found["tuning_s"]
            yield [CASES[case].title, start, *map(number, cells)]


def long_prompts() -> Iterator[Row]:
    """The same tokens go in at once and in halves, and must end in the same logits."""
    longest, path = 32768, FOLDER / "long.onnx"
    if not path.exists():
        model = Writer(LARGE, positions=longest).model(last_row=True)
        onnx.save(model, path, save_as_external_data=True, location="long.data")
    runner = Sanderling(Trial("", "", "webgpu", "sanderling", 0, 0, options={"tuning": "0"}), {})
    runner.open(path)
    decoder = GrowingCache(runner, LARGE)
    tokens = np.random.default_rng(0).integers(LARGE.vocabulary, size=(1, longest))

    def prompt(count: int, parts: int = 1) -> None:
        decoder.restart()
        for part in np.split(tokens[:, :count], parts, 1):
            decoder.feed(part)

    yield ["Llama 1.2B, tokens", "Prompt (ms)", "GPU memory (MB)", "Difference"]
    for count in 4096, 8192, 16384, longest:
        ms = steady_milliseconds(partial(prompt, count), 0)
        megabytes, whole = gpu_megabytes() or np.nan, decoder.logits()
        prompt(count, 2)
        difference = agreement.difference(whole, decoder.logits())
        if difference >= agreement.DYNAMIC_INT8:
            sys.exit(f"at {count} tokens the two ways differ by {difference:.1e}")
        yield [str(count), number(ms), number(megabytes), f"{difference:.0e}"]


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    "default": default_provider,
    "tuning": tuning,
    "long": long_prompts,
}

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or PARTS:
        print(table(list(PARTS[name]()), markdown=True), end="\n\n", flush=True)
