name: sanderling
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - gxx=14
  - cmake
  - ninja
  - ccache
  - clang-22  # for the headers that clang-tidy needs
  - clang-tools=22
  - nodejs=24
  - binaryen=121  # for Emscripten: see js/environment.yml
  - libhwy=1.4
  - wgpu-native=27
  - webgpu-headers
  - libvulkan-loader
  - mesa-lavapipe=26
  - cli11
  - fmt
  - gtest
  - miniz
  - nanobind=2
  - nlohmann_json
  - scikit-build-core
  # Python's wheels are taken from PyPI: only onnx's wheel carries its test data.
  - pip:
      - huggingface_hub==2.8.0
      - ml_dtypes==0.7.0
      - mypy==2.5.0
      - numpy==2.5.5
      - onnx==1.22.0
      - onnxruntime==1.26.0
      - pytest==9.2.0
      - pytest-xdist==3.9.0
      - ruff==0.17.8
      - sympy==1.14.0  # onnxruntime.quantization imports it
