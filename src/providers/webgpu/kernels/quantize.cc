// Quantize takes two dispatches. In the first each workgroup finds the range of some elements,
// unless the kernel that made them has done so. The second joins those ranges, and applies the
// result.
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 256;
/// Every workgroup of the second dispatch reads all the ranges.
constexpr int64_t kMostRanges = 1024;

void plan(Kernel& kernel) {
  const Step& step = kernel.bundle.back();
  const View x = kernel.view_of(step.operands[0]);
  const Coordinates elements = {axes_between(0, x.rank())};
  const Dim count = product(x.shape());
  const Dim groups = max(min(ceil_div(count, 4 * kThreads), kMostRanges), 1);
  kernel.name += kernel.name.empty() ? "quantize" : ", quantize";

  const auto start = [&](bool applies) {
    Code code(kernel);
    code.set("applies", applies);
    code.read("x", x, elements, 4);
    code.set_size("count", count);
    code.set_size("groups", groups);
    return code;
  };
  if (!kernel.ranges || prefer_less(kMostRanges, kernel.ranges->shape()[0])) {
    Code code = start(false);
    code.set("finds_range", true);
    code.dispatch("quantize", groups, kThreads);
  }
  Code code = start(true);
  code.set("ranges", code.bind(kernel.ranges->resource, "vec2u", Use::Read));
  code.set_size("range_count", kernel.ranges->shape()[0]);
  code.write("y", kernel.view_of(step.results[0]), elements, 4);
  code.write("write_scale", kernel.view_of(step.results[1]), {{}});
  code.write("write_zero", kernel.view_of(step.results[2]), {{}});
  code.dispatch("quantize", groups, kThreads);
}

}  // namespace

extern const KernelType kQuantize = {
    .plan = plan, .fuses = false, .extra_bindings = 1, .follows = true};

}  // namespace sanderling::webgpu
