#pragma once

#include <cstdint>

namespace sanderling::webgpu {

/// What kernels may count on. The defaults are WebGPU's.
struct Capabilities {
  /// Of one storage binding. Below 2^31, so that an i32 can index any tensor.
  int64_t buffer_bytes = 128 << 20;
  int storage_buffers = 8;
  int workgroup_bytes = 16384;
  int workgroup_threads = 256;
  bool subgroups = false;
  bool timestamps = false;
  /// The CPU emulates it, and spends longer on compiling unrolled code than that code saves.
  bool software = false;
  /// A guess at how many cores there are to spread workgroups over. WebGPU does not tell.
  int cores = 16;
};

/// About as many threads as it takes to keep the memory busy.
inline int64_t busy_threads(const Capabilities& gpu) { return int64_t{1024} * gpu.cores; }

}  // namespace sanderling::webgpu
