"""Where programs import ONNX Runtime's exceptions from."""

from . import onnxruntime_pybind11_state as onnxruntime_pybind11_state
