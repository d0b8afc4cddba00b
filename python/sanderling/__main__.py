"""Starts the `sanderling` command, a native program that the wheel carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "sanderling"
    # `check --reference ort` looks for ONNX Runtime there.
    os.environ.setdefault("SANDERLING_PYTHON", sys.executable)
    os.execv(program, ["sanderling", *sys.argv[1:]])


if __name__ == "__main__":
    main()
