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
  - clang-tools=22
  - nodejs=24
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
