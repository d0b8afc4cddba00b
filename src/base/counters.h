#pragma once

#include <atomic>

#include "sanderling/info.h"

namespace sanderling {

/// A session's Statistics, as its threads add to them.
struct Counters {
  using Count = std::atomic<uint64_t>;
  Count runs, compiles, binds;
  Count weight_bytes, plan_bytes;
  Count buffers, bind_groups, pipelines;
  Count passes, dispatches, submits, readbacks;

  Statistics now() const {
    return {runs,        compiles,  binds,  weight_bytes, plan_bytes, buffers,
            bind_groups, pipelines, passes, dispatches,   submits,    readbacks};
  }
};

}  // namespace sanderling
