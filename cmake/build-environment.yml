# What pip needs to build the package. The versions are those of environment.yml.
name: sanderling-build
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14
  - sysroot_linux-64=2.28  # the oldest C library that the packages run on
  - ccache
  - nodejs=24  # whose npm fetches protozero
  - go-nocgo=1.26  # fetches ONNX Runtime's header
  - patchelf
  - libhwy=1.4
  - rust=1.94  # for wgpu/
  - webgpu-headers=0.0.0.2024.11.12.bac5208
  - libvulkan-loader
  - cli11
  - flatbuffers
  - fmt
  - miniz
  - nlohmann_json
