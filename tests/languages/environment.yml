# Compilers, and clients that are written for ONNX Runtime. Python's has no ONNX Runtime: the tests
# add our wheels, and then the packages of requirements.txt, which ask for it.
name: sanderling-languages
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - maven
  - onnxruntime-cpp=1.24.2=*cpu
  - openjdk=21
  - pytorch-cpu=2.13
  - rust
