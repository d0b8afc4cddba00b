#include "gpu/kernels/recurrent.h"

#include "providers/cuda/target.h"

namespace sanderling::cuda {
namespace {

constexpr int kThreads = 1024;
constexpr int64_t kMostShares = 16;

/// One dispatch takes all the steps.
void plan(Kernel& kernel) {
  const Recurrence layer(kernel);
  const int64_t shares = layer.shares_for(kThreads, kMostShares);
  kernel.name = "recurrent";

  Code code(kernel);
  layer.define(code, layer.make_memory(shares), shares);
  layer.write_last_states(code);
  code.dispatch("recurrent", layer.batch, kThreads);
}

}  // namespace

extern const KernelType kRecurrent = {.plan = plan, .fuses = false};

}  // namespace sanderling::cuda
