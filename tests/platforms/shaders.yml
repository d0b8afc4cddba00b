# Rust, to build naga's command, and a compiler of HLSL.
name: sanderling-shaders
channels:
  - conda-forge
  - nodefaults
dependencies:
  - glslang
  - rust
