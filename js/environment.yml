# Emscripten pins a Binaryen that fails on its own output, so that comes from the main environment.
name: sanderling-web
channels:
  - conda-forge
  - nodefaults
dependencies:
  - emscripten=4.0.9
