#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Pad>();
  const View x = kernel.operand(0);
  const Shape padded = kernel.result().shape();
  // Axes without padding at either end are left to the slabs, so that quads can move whole.
  int first = 0;
  int end = x.rank();
  while (first + 1 < end && padded[first] == x.shape()[first]) ++first;
  while (first + 1 < end && padded[end - 1] == x.shape()[end - 1]) --end;
  const auto in_position = [&](const Shape& all) {
    return Shape(all.begin() + first, all.begin() + end);
  };
  const Slabs slabs(padded, first, end);
  kernel.name = "pad";

  Code code(kernel);
  code.set("fill", op.mode == op::Pad::Fill);
  code.set("reflect", op.mode == op::Pad::Reflect);
  code.set("wrap", op.mode == op::Pad::Wrap);
  code.set("axes", end - first);
  code.set_sizes("lengths", in_position(x.shape()));
  code.set_sizes("before", in_position(op.before));
  code.set_sizes("padded", in_position(padded));
  code.set_sizes("strides", Layout::dense(in_position(padded)).strides);
  code.read("x", x, slabs.coordinates(), slabs.width());
  if (op.mode == op::Pad::Fill) {
    View filler = kernel.operand(1);
    filler.layout = {padded, Shape(padded.size(), 0), filler.layout.offset};
    code.read("filler", filler, {slabs.coordinates().back()}, slabs.width());
  }
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "pad");
}

}  // namespace

extern const KernelType kPad = {.plan = plan};

}  // namespace sanderling::gpu
