"""What clients import of ONNX Runtime's tools in order to run a model."""
