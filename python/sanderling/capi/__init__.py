"""The module path from which programs import ONNX Runtime's exceptions."""
