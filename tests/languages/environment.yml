# Compilers, and clients that are written for ONNX Runtime. Python's has no ONNX Runtime: the tests
# add our wheels, and then the packages of requirements.txt, which ask for it.
name: sanderling-languages
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - onnxruntime-cpp=1.24.2=*cpu
  - pytorch-cpu=2.13
  - rust
