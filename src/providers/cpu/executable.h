#pragma once

#include "providers/cpu/weights.h"

namespace sanderling::cpu {

/// What all of a session's regions share.
struct Resources {
  explicit Resources(const ProviderContext& provider_context)
      : context(provider_context),
        workspace(context.threads, &context.statistics->plan_bytes),
        weights(context, workspace.pool) {}

  ProviderContext context;
  Workspace workspace;
  Weights weights;
  uint64_t random_steps = 0;  // how many have run
};

std::unique_ptr<Executable> make_executable(const Region& region, Resources& resources);

}  // namespace sanderling::cpu
