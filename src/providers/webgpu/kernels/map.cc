#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 128;

void plan(Kernel& kernel) {
  const View result = kernel.result();
  const Dim count = product(result.shape());
  kernel.name = is_copy(kernel.op<op::Map>().program) ? "copy" : "map";

  Shader shader(kernel);
  shader.write_result("compute", {axes_between(0, result.rank())}, 4);
  shader.set_size("count", count);
  shader.dispatch("map", ceil_div(count, 4 * kThreads), kThreads);
}

}  // namespace

extern const KernelType kMap = {.plan = plan};

}  // namespace sanderling::webgpu
