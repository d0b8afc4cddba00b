# The other runtimes that `make bench` races on the CPU. llama.cpp is compiled for this processor.
name: sanderling-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - cmake
  - gxx=14
  - ninja
  - pip:
      - llama-cpp-python==0.3.38
      - onnx==1.24.0
      - openvino==2026.5.1
