"""Sanderling under ONNX Runtime's name. `sanderling.replace_onnxruntime()` puts it on the path."""

from sanderling import *  # noqa: F403

# Programs look at it to learn what they may call.
__version__ = "1.26.0"
