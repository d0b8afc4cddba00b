// The kernels that have no operands: Iota and Random.
#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

void plan_iota(Kernel& kernel) {
  const Slabs slabs(kernel.result().shape(), 0, 0);
  kernel.name = "iota";

  Code code(kernel);
  code.write_result("y", {{0}}, slabs.width());
  slabs.dispatch(code, "iota");
}

void plan_random(Kernel& kernel) {
  const uint64_t seed = kernel.op<op::Random>().seed;
  const View result = kernel.result();
  kernel.name = "random";

  Code code(kernel);
  code.set("draw", code.uniform(0));
  code.set("seed_low", code.uniform(static_cast<uint32_t>(seed)));
  code.set("seed_high", code.uniform(static_cast<uint32_t>(seed >> 32)));
  code.write_result("y", {axes_between(0, result.rank())});
  Slabs(result.shape(), 0, result.rank()).dispatch(code, "random");
  kernel.dispatches.back().draws = true;
}

}  // namespace

extern const KernelType kIota = {.plan = plan_iota};
extern const KernelType kRandom = {.plan = plan_random};

}  // namespace sanderling::gpu
