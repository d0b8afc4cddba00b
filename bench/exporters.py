"""Where the environment of bench/environment.yml is."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent


def export_python() -> str:
    """The interpreter that has PyTorch and the ONNX Runtime that we race against."""
    python = os.environ.get("SANDERLING_EXPORT_PYTHON", str(ROOT / ".env-export/bin/python"))
    if not Path(python).exists():
        raise FileNotFoundError(f"{python} is missing: `make bench` and `make test-all` create it")
    return python
