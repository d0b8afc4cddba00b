#pragma once

#include <map>

#include "providers/webgpu/memory.h"
#include "providers/webgpu/target.h"
#include "runtime/provider.h"

namespace sanderling::webgpu {

/// A session's constants on the GPU: one buffer for each constant and packing, and no host copy.
class Weights {
 public:
  Weights(GpuMemory& memory, const ProviderContext& context) : memory_(memory), context_(context) {}

  Task<std::shared_ptr<GpuBuffer>> load(const Resource& weight);

 private:
  GpuMemory& memory_;
  const ProviderContext& context_;
  std::map<std::pair<const Constant*, std::string>, std::shared_ptr<GpuBuffer>> buffers_;
  size_t bytes_in_flight_ = 0;
};

}  // namespace sanderling::webgpu
