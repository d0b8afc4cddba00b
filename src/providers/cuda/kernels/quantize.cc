// Quantize folds the whole tensor, as one row, into its range.
#include "gpu/kernels/rows.h"
#include "providers/cuda/target.h"

namespace sanderling::cuda {
namespace {

void plan(Kernel& kernel) {
  const std::vector<int> axes = axes_between(0, kernel.operand(0).rank());
  plan_rows(kernel, "quantize", axes, RowResult::Elementwise, [](Code&) {});
}

}  // namespace

extern const KernelType kQuantize = {.plan = plan, .fuses = false, .extra_bindings = 1};

}  // namespace sanderling::cuda
