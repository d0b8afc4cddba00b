"""One runtime with one setting on one model, timed in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.exporters import ROOT, export_python
from bench.suite import CASES
from bench.web.cases import write_for_scripts

# Drivers keep compiled shaders on disk, as we do, which would favour whichever trial comes later.
CACHE_FOLDERS = [
    "__GL_SHADER_DISK_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "SANDERLING_CACHE",
]
TIME_LIMIT_S = 600
PROVIDERS = ["webgpu", "cuda", "cpu"]
ORT_UNCHECKED = {"enableInt64": "1", "enableRobustness": "0", "validationMode": "disabled"}


@dataclass(frozen=True)
class Trial:
    case: str
    folder: str
    provider: str
    runtime: str
    seconds: float
    threads: int
    setting: str = "defaults"
    options: dict[str, str] = field(default_factory=dict)

    @property
    def on_gpu(self) -> bool:
        return self.provider not in ("cpu", "default")

    @property
    def tunes(self) -> bool:
        """Whether its steady times wait for the kernels that win their races."""
        is_ours = self.runtime == "sanderling" and self.provider == "webgpu"
        return is_ours and self.seconds > 0 and self.options.get("tuning") != "0"


@dataclass(frozen=True)
class Result:
    trial: Trial
    # Only those that came with a right answer. `problem` says what became of the others.
    figures: dict[str, float]
    problem: str = ""


def devices() -> dict[str, tuple[str, bool]]:
    """For each provider, the name of its first device and whether that is emulated."""
    command = [sys.executable, "-m", "sanderling", "devices", "--json"]
    listed = json.loads(subprocess.check_output(command))["devices"]
    return {d["provider"]: (d["name"], d["software"]) for d in listed if d["index"] == 0}


def command_for(trial: Trial, module: str) -> list[str]:
    if trial.runtime == "web":
        return [
            "node",
            "bench/web/trial.mjs",
            str(write_for_scripts(CASES[trial.case], Path(trial.folder))),
        ]
    if trial.runtime in ("openvino", "llama.cpp"):
        return [str(ROOT / ".env-peers/bin/python"), "-m", module]
    python = sys.executable if trial.runtime == "sanderling" else export_python()
    return [python, "-m", module]


def run(trial: Trial, module: str = "bench.measure", restarts: bool = True) -> Result:
    """With empty caches. On a GPU, a second process then starts with what the first left there."""
    with TemporaryDirectory() as caches:
        first = run_process(trial, module, caches)
        # PyTorch has no session to create, and capturing only adds to a start.
        restarts &= trial.on_gpu and trial.runtime != "torch" and "capture" not in trial.setting
        if first.problem or not restarts or "start_ms" not in first.figures:
            return first
        second = run_process(replace(trial, seconds=0), module, caches)
    names = {"start_ms": "restart_ms", "peak_mb": "second_peak_mb"}
    restart = {new: second.figures[old] for old, new in names.items() if old in second.figures}
    return Result(trial, first.figures | restart, second.problem)


def run_process(trial: Trial, module: str, caches: str) -> Result:
    try:
        process = subprocess.run(
            [*command_for(trial, module), json.dumps(asdict(trial))],
            cwd=ROOT,
            env=os.environ | dict.fromkeys(CACHE_FOLDERS, caches),
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        return Result(trial, {}, f"no result in {TIME_LIMIT_S} s")
    reports = [line for line in process.stdout.splitlines() if line.startswith("{")]
    figures = json.loads(reports[-1]) if reports else {}
    if process.returncode != 0:
        last_words = process.stderr.strip().rpartition("\n")[2]
        return Result(trial, figures, f"exit status {process.returncode}: {last_words}")
    return Result(trial, figures)
