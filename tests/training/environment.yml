# The last ONNX Runtime that trains. It writes the artifacts that the tests and the benchmark use.
name: sanderling-artifacts
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - numpy==1.26.4
      - onnx==1.16.2
      - onnxruntime-training-cpu==1.19.2
