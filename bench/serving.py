"""Races ONNX Runtime (ORT) as a server: threads share one session, and lengths are mixed."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from bench import report, trial
from bench.exporters import ROOT, export_missing
from bench.suite import CALLERS, LOADED_CASE, SERVED_CASE
from bench.trial import ORT_UNCHECKED, PROVIDERS, Result, Trial, devices

MODULE = "bench.measure_serving"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.serving", description=__doc__)
    add = parser.add_argument
    add("--providers", nargs="+", choices=PROVIDERS, default=PROVIDERS)
    add("--seconds", type=float, default=8, help="how long to time each cell (default: 8)")
    add("--rounds", type=int, default=1, help="how often each takes its turn; the best counts")
    add("--folder", type=Path, default=ROOT / "build/bench", help="where the models are kept")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    return parser.parse_args()


def rivals(ours: Trial) -> list[Trial]:
    """ORT with each setting that may be its fastest. Its CUDA provider is not installed."""
    ort = replace(ours, runtime="ort")
    if ours.on_gpu:
        unchecked = replace(ort, setting="unchecked", options=ORT_UNCHECKED)
        return [unchecked] if ours.provider == "webgpu" else []
    if ours.threads:
        return [ort]
    every_core = replace(ort, setting="all threads", threads=len(os.sched_getaffinity(0)))
    return [every_core, replace(ort, setting="one thread a run", threads=1)]


def best(results: list[Result], runtime: str, figure: str) -> float | None:
    found = [
        r.figures[figure] for r in results if r.trial.runtime == runtime and figure in r.figures
    ]
    return (max if figure.startswith("rate") else min)(found, default=None)


def row_for(results: list[Result], callers: int) -> report.Row:
    row = [str(callers)]
    for figure in f"rate{callers}", f"p99_ms{callers}":
        ours, theirs = (best(results, runtime, figure) for runtime in ("sanderling", "ort"))
        row += [report.number(value) if value else "-" for value in (ours, theirs)]
        gain = ours and theirs and (ours / theirs if figure.startswith("rate") else theirs / ours)
        row.append(report.times(gain))
    return row


def section(title: str, results: list[Result], markdown: bool) -> str:
    rows = [["Threads", "Requests a second", "ORT", "Gain", "99th percentile (ms)", "ORT", "Gain"]]
    rows += [row_for(results, callers) for callers in CALLERS]
    parts = [f"### {title}" if markdown else title, report.table(rows, markdown)]
    figures = results[0].figures
    if "second_mb" in figures:
        parts.append(
            "A second thread adds {second_mb:.1f} MB of host memory and {workspace_mb:.1f} MB of "
            "workspace (which on the CPU is part of that) to {weights_mb:.0f} MB of "
            "weights.".format(**figures)
        )
    if "disturbed_ms" in figures:
        parts.append(
            "The slowest run takes {alone_ms:.1f} ms, and {disturbed_ms:.1f} ms while another "
            "session loads {loaded_mb:.0f} MB in {loading_ms:.0f} ms.".format(**figures)
        )
    failed = [result for result in results if result.problem]
    parts += [f"Failed: {r.trial.runtime}, {r.trial.setting}: {r.problem}" for r in failed]
    return "\n\n".join(parts) + "\n"


def main() -> int:
    args = arguments()
    found, folder = devices(), args.folder.resolve()
    failed = False
    for provider in args.providers:
        if provider not in found or found[provider][1]:
            print(f"{provider}: not run, as this machine has no hardware for it.\n")
            continue
        export_missing([SERVED_CASE] + [LOADED_CASE] * (provider != "cpu"), folder)
        for threads in [0, 1] if provider == "cpu" else [0]:
            ours = Trial(SERVED_CASE, str(folder), provider, "sanderling", args.seconds, threads)
            results = [trial.run(each, MODULE) for each in [ours, *rivals(ours)] * args.rounds]
            title = f"{provider} on {found[provider][0]}{', one thread a run' * threads}"
            print(section(title, results, args.markdown), flush=True)
            failed |= any(r.problem for r in results if r.trial.runtime == "sanderling")
    return failed


if __name__ == "__main__":
    sys.exit(main())
