// The plans that one seat has bound, and its search for one that fits.
#pragma once

#include <list>

#include "runtime/bound_plan.h"
#include "runtime/fitting.h"
#include "runtime/variants.h"

namespace sanderling {

class WarmPlans {
 public:
  WarmPlans(Variants& variants, const ProviderContext& context, const EngineOptions& options,
            HostPool& pool)
      : variants_(variants), context_(context), options_(options), pool_(pool) {}

  /// The stage at `entry` for what the registers hold, with its symbols assigned: one that is bound
  /// already, or else one that any seat has compiled, or else a new one. Null as Variants::compile.
  Task<std::shared_ptr<BoundPlan>> find(int entry, RunState& state);

 private:
  struct Entry {
    std::list<std::shared_ptr<BoundPlan>> plans;  // the last used first
    Fitter fitter;
  };

  Task<std::shared_ptr<const Plan>> find_published(int entry, RunState& state,
                                                   Variants::Plans& tried);
  Task<std::shared_ptr<const Plan>> find_or_compile(int entry, RunState& state);
  void cool(int entry);

  Variants& variants_;
  const ProviderContext& context_;
  const EngineOptions& options_;
  HostPool& pool_;
  std::map<int, Entry> entries_;
};

}  // namespace sanderling
