"""Starts the `sanderling` command, a native program that the wheel carries."""

import os
import subprocess
import sys

from sanderling._command import COMMAND


def main() -> None:
    # `check --reference ort` looks for ONNX Runtime there.
    os.environ.setdefault("SANDERLING_PYTHON", sys.executable)
    if sys.platform == "win32":  # where execv would not wait for the program
        sys.exit(subprocess.call([COMMAND, *sys.argv[1:]]))
    os.execv(COMMAND, ["sanderling", *sys.argv[1:]])


if __name__ == "__main__":
    main()
