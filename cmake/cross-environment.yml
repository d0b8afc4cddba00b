# Compilers for other platforms, and an emulator for one of them.
name: sanderling-cross
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-aarch64=14
  - sysroot_linux-aarch64=2.28
  - gxx_win-64=14
  - qemu-execve-aarch64=10
  - rust=1.94
  - rust-src
  - rust-std-aarch64-apple-darwin
  - rust-std-aarch64-unknown-linux-gnu
  - rust-std-x86_64-apple-darwin
