#pragma once

#include <algorithm>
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

  /// What a subgroup multiplies in one instruction: F16 [rows, depth] by [depth, columns], into
  /// F32.
  struct Matrices {
    int rows = 0, columns = 0, depth = 0;  // each 8 or 16
    int lanes = 0;                         // of every subgroup; 0 if there is no such instruction
  } matrices;

  /// As much of a device's limits as kernels can use.
  static Capabilities within(uint64_t buffer_bytes, uint64_t storage_buffers,
                             uint64_t workgroup_bytes, uint64_t workgroup_threads) {
    return {static_cast<int64_t>(std::min<uint64_t>(buffer_bytes, INT32_MAX) / 256 * 256),
            static_cast<int>(std::min<uint64_t>(storage_buffers, 24)),
            static_cast<int>(workgroup_bytes), static_cast<int>(workgroup_threads)};
  }
};

/// The guess for a discrete GPU.
constexpr int kManyCores = 132;

/// About as many threads as it takes to keep the memory busy.
inline int64_t busy_threads(const Capabilities& gpu) { return int64_t{1024} * gpu.cores; }

}  // namespace sanderling::webgpu
