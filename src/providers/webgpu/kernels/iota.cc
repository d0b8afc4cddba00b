#include "providers/webgpu/kernels/slabs.h"

namespace sanderling::webgpu {
namespace {

void plan(Kernel& kernel) {
  const Slabs slabs(kernel.result().shape(), 0, 0);
  kernel.name = "iota";

  Shader shader(kernel);
  shader.write_result("y", {{0}}, slabs.width());
  slabs.dispatch(shader, "iota");
}

}  // namespace

extern const KernelType kIota = {.plan = plan, .fuses = true};

}  // namespace sanderling::webgpu
