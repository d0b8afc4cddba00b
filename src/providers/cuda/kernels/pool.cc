#include "providers/cuda/kernels/window.h"

namespace sanderling::cuda {
namespace {

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Pool>();
  const View x = kernel.operand(0);
  const Slabs slabs(kernel.result().shape(), 1, x.rank() - 1);
  kernel.name = "pool";

  Code code(kernel);
  include_window(code, op.window, x, false);
  code.define_combination(op.kind == op::Pool::Max ? op::Combine::Max : op::Combine::Sum, x.dtype);
  code.set("mean", op.kind == op::Pool::Mean);
  code.set_sizes("counted_before", op.counted_before);
  code.set_sizes("counted_after", op.counted_after);
  code.read("x", x, slabs.coordinates(), slabs.width());
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "pool");
}

}  // namespace

void include_window(Code& code, const op::Window& window, const View& x, bool transposed) {
  constexpr int64_t kMostUnrolledTaps = 49;
  const Shape size = to_shape(window.size);
  const int64_t taps = product(size).value();
  code.set("transposed", transposed);
  code.set("axes", std::ssize(size));
  code.set("taps", taps);
  code.set("unrolled_taps", taps <= kMostUnrolledTaps ? taps : 4);
  code.set_sizes("lengths", spatial_lengths(x));
  code.set_sizes("size", size);
  code.set_sizes("tap_strides", Layout::dense(size).strides);
  code.set_sizes("stride", to_shape(window.stride));
  code.set_sizes("dilation", to_shape(window.dilation));
  code.set_sizes("pad", window.pad);
  code.set_sizes("output", window.output);
  code.set_sizes("pixel_strides", Layout::dense(window.output).strides);
  code.include("window");
}

extern const KernelType kPool = {.plan = plan};

}  // namespace sanderling::cuda
