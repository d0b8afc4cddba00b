#pragma once

#include <algorithm>

#include "gpu/capabilities.h"

namespace sanderling::webgpu {

using gpu::Capabilities;

/// As much of a device's limits as kernels can use.
inline Capabilities capabilities_within(uint64_t buffer_bytes, uint64_t storage_buffers,
                                        uint64_t workgroup_bytes, uint64_t workgroup_threads) {
  constexpr uint64_t kAlignment = 256, kMostUsefulBindings = 24, kMostUsefulThreads = 1024;
  // Below 2^31 bytes, an i32 can index any tensor.
  const uint64_t indexed_bytes = std::min<uint64_t>(buffer_bytes, INT32_MAX);
  return {static_cast<int64_t>(indexed_bytes / kAlignment * kAlignment),
          static_cast<int>(std::min(storage_buffers, kMostUsefulBindings)),
          static_cast<int>(workgroup_bytes),
          static_cast<int>(std::min(workgroup_threads, kMostUsefulThreads))};
}

}  // namespace sanderling::webgpu
