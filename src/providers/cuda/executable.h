#pragma once

#include "providers/cuda/gpu.h"
#include "providers/cuda/target.h"
#include "runtime/provider.h"

namespace sanderling::cuda {

/// What the regions of one session share.
struct Shared {
  std::shared_ptr<Gpu> gpu;
  ProviderContext context;
  CudaTarget target;
  std::map<const Constant*, std::shared_ptr<Buffer>> weights;
  uint32_t draws = 0;
  /// How often the region that is being bound has been bound before.
  uint64_t earlier_binds = 0;
};

std::unique_ptr<Executable> make_executable(const Region& region, Shared& shared);

}  // namespace sanderling::cuda
