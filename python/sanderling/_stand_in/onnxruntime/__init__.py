"""Sanderling under ONNX Runtime's name.

`sanderling.replace_onnxruntime()` puts it on the path, and so does the stand-in distribution.
"""

import os
import pkgutil

from sanderling import *  # noqa: F403

from . import capi as capi

# Programs look at it to learn what they may call.
__version__ = "1.31.1"

# If ONNX Runtime is installed too, its tools in `transformers`, `quantization` and `tools` are
# found there, and run on us. Failing that, `_tools` has what clients need of them to run a model.
_folder = os.path.dirname(__file__)
__path__ = [*pkgutil.extend_path([_folder], __name__), os.path.join(_folder, "_tools")]
