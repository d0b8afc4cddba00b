#include "providers/webgpu/kernels/combine.h"

namespace sanderling::webgpu {
namespace {

constexpr int kMostUnrolledTaps = 27;

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Pool>();
  const View x = kernel.operand(0);
  const Shape lengths(x.shape().begin() + 1, x.shape().end() - 1);
  Shape counted;
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    counted.push_back(op.counted_before[axis] + lengths[axis] + op.counted_after[axis]);
  }
  const Shape size = to_shape(op.window.size);
  const int64_t taps = product(size).value();
  const Slabs slabs(kernel.result().shape(), 1, x.rank() - 1);
  kernel.name = "pool";

  Shader shader(kernel);
  set_combination(shader, op.kind == op::Pool::Max ? op::Combine::Max : op::Combine::Sum, x.dtype);
  shader.set("mean", op.kind == op::Pool::Mean);
  shader.set("axes", std::ssize(lengths));
  shader.set("taps", taps);
  shader.set("unrolled", taps <= kMostUnrolledTaps);
  shader.set_sizes("lengths", lengths);
  shader.set_sizes("size", size);
  shader.set_sizes("tap_strides", Layout::dense(size).strides);
  shader.set_sizes("stride", to_shape(op.window.stride));
  shader.set_sizes("dilation", to_shape(op.window.dilation));
  shader.set_sizes("pad", op.window.pad);
  shader.set_sizes("output", op.window.output);
  shader.set_sizes("pixel_strides", Layout::dense(op.window.output).strides);
  shader.set_sizes("counted_before", op.counted_before);
  shader.set_sizes("counted", counted);
  shader.read("x", x, slabs.coordinates(), slabs.width());
  shader.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(shader, "pool");
}

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  if (size_of(node.operands[0].dtype()) == 8) return "WebGPU does not pool 64-bit integers";
  return std::nullopt;
}

}  // namespace

extern const KernelType kPool = {.plan = plan, .declines = declines, .fuses = true};

}  // namespace sanderling::webgpu
