# Compilers for other platforms, and an emulator for one of them.
name: sanderling-cross
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-aarch64=14
  - gxx_win-64=14
  - qemu-execve-aarch64=10
