"""Runs the exports, in the environment of bench/environment.yml."""

import os
import subprocess
import sys
from pathlib import Path

from bench.suite import CASES

ROOT = Path(__file__).parent.parent


def export_python() -> str:
    """The interpreter that has PyTorch and the ONNX Runtime that we race against."""
    python = os.environ.get("SANDERLING_EXPORT_PYTHON", str(ROOT / ".env-export/bin/python"))
    if not Path(python).exists():
        raise FileNotFoundError(f"{python} is missing: `make bench` and `make test-all` create it")
    return python


def export_missing(names: list[str], folder: Path) -> None:
    if missing := [name for name in names if not CASES[name].model(folder).exists()]:
        print(f"Exporting {', '.join(missing)} to {folder}", file=sys.stderr)
        command = [export_python(), "-m", "bench.export", str(folder), *missing]
        subprocess.run(command, cwd=ROOT, check=True)
