"""Races the npm package against onnxruntime-web and wllama, on this machine's GPU in Chromium."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from bench import agreement, trial
from bench.exporters import ROOT, export_missing
from bench.suite import CASES, CHECKED_PLACES, FIRST_TOKENS, SUITE, Case
from bench.web.cases import write_for_scripts
from bench.web.gpu.browser import Browser
from bench.web.gpu.tables import OURS, Race, tables

WEB = ROOT / "build/web"
CAMERA = "segmenter-b1"
MODELS = [
    *(case.name for case in SUITE),
    *("detector-b1", "upscaler-b1", "llama135m-q4f16-b1", "llama1b-q4f16-b1", CAMERA),
]
DECODED_TOKENS, LONG_PROMPT = 1000, 256
# The two runtimes scale a frame in different ways.
MASKS_AGREE = 0.1

NO_FALLBACK = {"extra": {"session": {"disable_cpu_ep_fallback": "1"}}}
CAPTURE = {"enableGraphCapture": True, "preferredOutputLocation": "gpu-buffer"}
NCHW = {"executionProviders": [{"name": "webgpu", "preferredLayout": "NCHW"}]}
SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    OURS: ("/ours/sanderling.mjs", NO_FALLBACK),
    "ort": ("/ort/ort.bundle.min.mjs", {}),
    "ort capture": ("/ort/ort.bundle.min.mjs", CAPTURE),
    "ort capture NCHW": ("/ort/ort.bundle.min.mjs", CAPTURE | NCHW),
    "ort.webgpu": ("/ort/ort.webgpu.bundle.min.mjs", {}),
    "ort.webgpu capture": ("/ort/ort.webgpu.bundle.min.mjs", CAPTURE),
    "wllama": ("", {}),
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.web.gpu", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=CASES, default=MODELS, metavar="NAME")
    add("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    add("--seconds", type=float, default=1, help="how long to time each figure (default: 1)")
    add("--folder", type=Path, default=ROOT / "build/bench", help="where the models are kept")
    add("--time-limit", type=float, default=120, help="in seconds, for each browser")
    add("--software", action="store_true", help="also on a GPU that the CPU emulates")
    add("--json", type=Path, metavar="FILE", help="also write every trial's figures there")
    return parser.parse_args()


def applies(setting: str, case: Case) -> bool:
    """A captured graph has fixed shapes, and only convolutions have a layout."""
    if case.llama:
        return "capture" not in setting
    return setting != "wllama" and (case.convolves or "NCHW" not in setting)


def job_for(setting: str, case: Case, seconds: float) -> dict[str, Any]:
    entry, options = SETTINGS[setting]
    job = {"case": case.name, "folder": f"/models/scripts/{case.name}", "seconds": seconds}
    job |= {"entry": entry, "options": options, "splits": setting == OURS}
    if not case.llama:
        return job | {"module": "camera" if case.name == CAMERA else "fixed"}
    return job | {
        "module": "language" if entry else "wllama",
        "slots": case.llama.slots,
        "cache": case.llama.cache(0).shape,
        "places": list(CHECKED_PLACES),
        "short_prompt": FIRST_TOKENS,
        "long_prompt": LONG_PROMPT,
        "tokens": DECODED_TOKENS,
    }


def transfers(case: Case, folder: Path) -> list[int]:
    """The bytes that a run takes up to the GPU, and those that it brings back."""
    if case.llama:
        return [8, 2 * case.llama.vocabulary]
    files = case.inputs(folder), case.outputs(folder)
    return [sum(array.nbytes for array in np.load(file).values()) for file in files]


def check_masks(race: Race) -> None:
    ours = np.array(race.trials.get(OURS, {}).get("mask", []), np.float32)
    for figures in race.trials.values():
        drawn = np.array(figures.pop("mask", ours), np.float32)
        if ours.size and (apart := agreement.difference(ours, drawn)) > MASKS_AGREE:
            figures.clear()
            figures["problem"] = f"its mask differs from ours by {apart:.2f}"


def add_floors(races: list[Race], browser: Browser, args: argparse.Namespace) -> None:
    moved = {race.case.name: transfers(race.case, args.folder) for race in races}
    bare = browser.run(module="bare", transfers=moved, seconds=args.seconds)
    for race in races:
        name = race.case.name
        native = trial.run(
            trial.Trial(name, str(args.folder), "webgpu", "sanderling", args.seconds / 2, 0)
        ).figures
        race.native_ms = native.get("on_gpu_ms", native.get("token_ms"))
        race.bare_ms = bare.get(name)


def main() -> int:
    args = arguments()
    args.folder = args.folder.resolve()
    peers = WEB / "peer/node_modules"
    folders = {
        "ours": WEB / "project/node_modules/sanderling/dist",
        "ort": peers / "onnxruntime-web/dist",
        "wllama": peers / "@wllama/wllama/esm",
        "bench": ROOT / "bench/web",
        "models": args.folder,
    }
    browser = Browser(folders, args.time_limit)
    found = browser.run()
    if found.get("software", True) and not args.software:
        print("WebGPU: not run, as Chromium finds no real GPU on this machine.")
        return 0

    export_missing(args.models, args.folder)
    races = [Race(CASES[name]) for name in args.models]
    for race in races:
        write_for_scripts(race.case, args.folder)
        for setting in (each for each in args.settings if applies(each, race.case)):
            figures = race.trials[setting] = browser.run(
                **job_for(setting, race.case, args.seconds)
            )
            outcome = figures.get("problem") or f"{figures['run_ms']:.2f} ms"
            print(f"{race.case.name}, {setting}: {outcome}", file=sys.stderr)
        check_masks(race)
    models = [race for race in races if race.case.name != CAMERA]
    add_floors(models, browser, args)

    print(f"WebGPU in Chromium, on {found['adapter']}\n")
    print(tables(models, [race for race in races if race not in models]))
    if args.json:
        everything = {r.case.name: {**vars(r), "case": r.case.title} for r in races}
        args.json.write_text(json.dumps(everything))
    return any("problem" in race.trials.get(OURS, {}) for race in races)


if __name__ == "__main__":
    sys.exit(main())
