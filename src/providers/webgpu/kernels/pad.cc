#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Pad>();
  const View x = kernel.operand(0);
  const Shape padded = kernel.result().shape();
  int first = 0;
  int end = x.rank();
  while (first + 1 < end && padded[first] == x.shape()[first]) ++first;
  while (first + 1 < end && padded[end - 1] == x.shape()[end - 1]) --end;
  const auto in_position = [&](const Shape& all) {
    return Shape(all.begin() + first, all.begin() + end);
  };
  const Slabs slabs(padded, first, end);
  kernel.name = "pad";

  Shader shader(kernel);
  shader.set("fill", op.mode == op::Pad::Fill);
  shader.set("reflect", op.mode == op::Pad::Reflect);
  shader.set("wrap", op.mode == op::Pad::Wrap);
  shader.set("axes", end - first);
  shader.set_sizes("lengths", in_position(x.shape()));
  shader.set_sizes("before", in_position(op.before));
  shader.set_sizes("padded", in_position(padded));
  shader.set_sizes("strides", Layout::dense(in_position(padded)).strides);
  shader.read("x", x, slabs.coordinates(), slabs.width());
  if (op.mode == op::Pad::Fill) {
    View filler = kernel.operand(1);
    filler.layout = {padded, Shape(padded.size(), 0), filler.layout.offset};
    shader.read("filler", filler, {slabs.coordinates().back()}, slabs.width());
  }
  shader.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(shader, "pad");
}

}  // namespace

extern const KernelType kPad = {.plan = plan, .fuses = true};

}  // namespace sanderling::webgpu
