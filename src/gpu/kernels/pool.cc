#include "gpu/kernels/window.h"
#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Pool>();
  const View x = kernel.operand(0);
  // A mean divides by the taps that fall on the input, or on the part of its padding that counts.
  Shape counted = spatial_lengths(x);
  for (size_t axis = 0; axis < counted.size(); ++axis) {
    counted[axis] = op.counted_before[axis] + counted[axis] + op.counted_after[axis];
  }
  const Slabs slabs(kernel.result().shape(), 1, x.rank() - 1);
  kernel.name = "pool";

  Code code(kernel);
  set_window(code, op.window, x, kernel.gpu);
  code.set("transposed", false);
  code.define_combination(op.kind == op::Pool::Max ? op::Combine::Max : op::Combine::Sum, x.dtype);
  code.set("mean", op.kind == op::Pool::Mean);
  code.set_sizes("counted_before", op.counted_before);
  code.set_sizes("counted", counted);
  code.read("x", x, slabs.coordinates(), slabs.width());
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "pool");
}

std::optional<std::string> declines(const Node& node, const Capabilities& gpu) {
  if (gpu.wide_integers || size_of(node.operands[0].dtype()) < 8) return std::nullopt;
  return "this GPU does not pool 64-bit integers";
}

}  // namespace

extern const KernelType kPool = {.plan = plan, .declines = declines, .has_draft = true};

}  // namespace sanderling::gpu
