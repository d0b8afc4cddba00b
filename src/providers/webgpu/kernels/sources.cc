// The kernels that have no operands.
#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

void plan_iota(Kernel& kernel) {
  const Slabs slabs(kernel.result().shape(), 0, 0);
  kernel.name = "iota";

  Shader shader(kernel);
  shader.write_result("y", {{0}}, slabs.width());
  slabs.dispatch(shader, "iota");
}

void plan_random(Kernel& kernel) {
  const uint64_t seed = kernel.op<op::Random>().seed;
  const View result = kernel.result();
  kernel.name = "random";

  Shader shader(kernel);
  shader.set("draw", shader.uniform(0));
  shader.set("seed_low", shader.uniform(static_cast<uint32_t>(seed)));
  shader.set("seed_high", shader.uniform(static_cast<uint32_t>(seed >> 32)));
  shader.write_result("y", {axes_between(0, result.rank())});
  Slabs(result.shape(), 0, result.rank()).dispatch(shader, "random");
  kernel.dispatches.back().draws = true;
}

}  // namespace

extern const KernelType kIota = {.plan = plan_iota, .fuses = true};
extern const KernelType kRandom = {.plan = plan_random, .fuses = true};

}  // namespace sanderling::webgpu
