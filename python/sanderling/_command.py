"""Where the package has its native program. On Windows its libraries lie there too."""

import os
import sys
from pathlib import Path

PROGRAMS = Path(__file__).parent / "bin"
COMMAND = PROGRAMS / "sanderling"

if sys.platform == "win32":
    os.add_dll_directory(str(PROGRAMS))
