# What pip needs to build the package. The versions are those of environment.yml.
name: sanderling-build
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14
  - ccache
  - nodejs=24  # whose npm fetches protozero
  - libhwy=1.4
  - wgpu-native>=27.0.4,<28  # older ones leak each encoder
  - webgpu-headers
  - libvulkan-loader
  - cli11
  - flatbuffers
  - fmt
  - miniz
  - nlohmann_json
