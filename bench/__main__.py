"""Races Sanderling against ONNX Runtime (ORT) and prints the figures side by side."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from bench import report, trial
from bench.chart import chart
from bench.exporters import ROOT, export_missing
from bench.suite import CASES, FAMILIES
from bench.trial import ORT_UNCHECKED, PROVIDERS, Result, Trial, devices

CAPTURE = ORT_UNCHECKED | {"enableGraphCapture": "1"}
ORT_GPU_SETTINGS = {
    "unchecked": ORT_UNCHECKED,
    "capture": CAPTURE,
    "capture, NCHW": CAPTURE | {"preferredLayout": "NCHW"},
}
USUAL_RUNTIMES = ["sanderling", "ort", "openvino", "llama.cpp"]
# All that a GPU emulated by the CPU gets through in a minute or two.
SOFTWARE_GPU_CASES = ["mobilenetv2-b1", "minilm-b1"]
LEGEND = (
    "Each figure is ours, then the peer's best, then theirs over ours: a gain under 1 is a loss."
)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=CASES, metavar="NAME", help=", ".join(CASES))
    add("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    add("--providers", nargs="+", choices=PROVIDERS, default=PROVIDERS)
    add("--runtimes", nargs="+", choices=report.RUNTIMES, default=USUAL_RUNTIMES)
    add("--seconds", type=float, default=2, help="how long to time each figure (default: 2)")
    add("--rounds", type=int, default=1, help="how often each takes its turn; the best counts")
    add("--threads", nargs="+", type=int, default=[1, 2], help="on the CPU; 0 is their own choice")
    add("--folder", type=Path, default=ROOT / "build/bench", help="where the models are kept")
    add("--preload", type=Path, metavar="FILE", help="a library to load first in every trial")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--json", type=Path, metavar="FILE", help="also write every trial's figures there")
    add("--chart", type=Path, metavar="FILE", help="also draw the suite's GPU speeds there, as SVG")
    return parser.parse_args()


def settings(plain: Trial) -> list[Trial]:
    """We run as we come. ORT runs with every setting that may be its fastest."""
    case = CASES[plain.case]
    if plain.runtime in ("web", "torch"):
        return [plain] if plain.on_gpu and case.family in ("suite", "float16") else []
    if plain.runtime == "openvino":
        return [] if plain.on_gpu or case.llama else [plain]
    if plain.runtime == "llama.cpp":
        flashes = "01" if case.llama and case.llama.is_plain else ""
        return [replace(plain, setting=f"flash={on}", options={"flash": on}) for on in flashes]
    if plain.runtime == "sanderling":
        return [plain]
    if plain.on_gpu:
        # A captured graph has fixed shapes, and only convolutions have a layout.
        chosen = list(ORT_GPU_SETTINGS.items())[: 1 if case.varies else 3 if case.convolves else 2]
        return [replace(plain, setting=name, options=options) for name, options in chosen]
    if plain.threads:
        return [plain]
    return [plain, replace(plain, setting="all threads", threads=len(os.sched_getaffinity(0)))]


def runtimes_on(provider: str, asked: list[str]) -> list[str]:
    """On CUDA the peer is PyTorch."""
    if provider != "cuda":
        return asked
    return list(dict.fromkeys(name if name == "sanderling" else "torch" for name in asked))


def race(
    provider: str, threads: int, names: list[str], args: argparse.Namespace
) -> Iterator[Result]:
    folder = args.folder.resolve()
    export_missing(names, folder)
    for name in names:
        # Else the first to start would wait for the disk, and the others would not.
        for file in folder.glob(f"{name}.*"):
            file.read_bytes()
        for runtime in runtimes_on(provider, args.runtimes) * args.rounds:
            plain = Trial(name, str(folder), provider, runtime, args.seconds, threads)
            for setting in settings(plain):
                result = trial.run(setting)
                outcome = result.problem or f"{report.headline(result):.2f} ms"
                print(
                    f"{provider}, {name}, {runtime}, {setting.setting}: {outcome}", file=sys.stderr
                )
                yield result


def main() -> int:
    args = arguments()
    if args.preload:
        os.environ["LD_PRELOAD"] = str(args.preload.resolve())
    found = devices()
    results: list[Result] = []
    sections = []
    for provider in args.providers:
        if provider not in found:
            sections.append(f"{provider}: not run, as this machine has no device for it.\n")
            continue
        device, software = found[provider]
        title = f"{provider} on {device}"
        if software:
            title += ", a software adapter: it shows that both runtimes work, not how fast they are"
        usual = SOFTWARE_GPU_CASES if software else list(CASES)
        names = args.models or [
            name
            for name in usual
            if provider in CASES[name].providers and CASES[name].family in args.families
        ]
        for threads in args.threads if provider == "cpu" else [0]:
            first = len(results)
            for result in race(provider, threads, names, args):
                results.append(result)
                if args.json:  # A race that is cut short keeps what it has.
                    args.json.write_text(json.dumps([asdict(each) for each in results], indent=1))
            heading = f"{title}, threads: {threads}" if threads else title
            sections.append(report.section(heading, results[first:], args.markdown))

    print("", *sections, LEGEND, sep="\n")
    if args.chart:
        args.chart.write_text(chart(results))
    return any(
        result.problem for result in results if result.trial.runtime in ("sanderling", "web")
    )


if __name__ == "__main__":
    sys.exit(main())
