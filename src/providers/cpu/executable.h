#pragma once

#include "base/seat.h"
#include "providers/cpu/weights.h"

namespace sanderling::cpu {

/// What all of a session's regions share.
struct Resources {
  explicit Resources(ProviderContext provider_context) : context(std::move(provider_context)) {}

  ProviderContext context;
  Weights weights{context};
  PerSeat<Workspace> workspaces;
  std::atomic<int> running_seats = 0;
  std::atomic<uint64_t> random_steps = 0;  // how many have run
};

/// For the current seat.
std::unique_ptr<Executable> make_executable(const Region& region, Resources& resources);

}  // namespace sanderling::cpu
