# The other runtimes that `make bench` races. llama.cpp is compiled for this processor and for Vulkan.
name: sanderling-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - cmake
  - gxx=14
  - libvulkan-headers
  - libvulkan-loader
  - ninja
  - shaderc=2026.2
  - glslang=16.3 # Later ones write instructions that this shaderc cannot optimise.
  - spirv-headers
  - pip:
      - llama-cpp-python==0.3.38 --config-settings=cmake.args=-DGGML_VULKAN=on
      - onnx==1.24.0
      - openvino==2026.5.1
