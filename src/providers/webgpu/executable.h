#pragma once

#include "providers/webgpu/weights.h"

namespace sanderling::webgpu {

/// What the regions of one session share.
struct Shared {
  std::shared_ptr<GpuMemory> memory;
  ProviderContext context;
  Target target = target_for(memory->gpu().capabilities, context.optimize);
  Weights weights{*memory, context};
  /// How often the session has run a Random.
  uint32_t draws = 0;
};

std::unique_ptr<Executable> make_executable(const Region& region, Shared& shared);

}  // namespace sanderling::webgpu
