# Rust, to build naga's command.
name: sanderling-shaders
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rust
