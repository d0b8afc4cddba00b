#include <cmath>

#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

/// One thread goes through a line of this length sooner than two dispatches would.
constexpr int kShortLine = 32;

int64_t square_root(int64_t, int64_t length, int64_t, int64_t) {
  return static_cast<int64_t>(std::sqrt(static_cast<double>(length))) + 1;
}

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::Cumulative>();
  const View x = kernel.operand(0);
  const Dim length = x.shape()[op.axis];
  const Dim lines = Slabs(x.shape(), op.axis).threads_per_position();
  const bool chunked =
      prefer_less(kShortLine, length) && prefer_less(lines, kernel.gpu.busy_threads());
  // As many chunks as each has elements keeps both of a thread's loops short.
  const Dim chunk_length = chunked ? opaque(square_root, 0, {length, 0, 0}) : length;
  Shape chunks = x.shape();
  chunks[op.axis] = chunked ? ceil_div(length, chunk_length) : 1;
  const Slabs slabs(chunks, op.axis);
  kernel.name = chunked ? "cumulative in chunks" : "cumulative";

  std::optional<View> totals;
  if (chunked) totals = kernel.scratch(is_float(x.dtype) ? DType::F32 : x.dtype, chunks);
  const auto dispatch = [&](bool reads_totals, bool writes_totals) {
    Code code(kernel);
    code.define_combination(op.combine, x.dtype);
    code.set("reads_totals", reads_totals);
    code.set("writes_totals", writes_totals);
    code.set_size("length", length);
    code.set_size("chunk_length", chunk_length);
    code.read("x", x, slabs.coordinates(), slabs.width());
    if (reads_totals) code.read("totals", *totals, slabs.coordinates(), slabs.width());
    if (writes_totals) {
      code.write("totals", *totals, slabs.coordinates(), slabs.width());
    } else {
      code.write_result("y", slabs.coordinates(), slabs.width());
    }
    slabs.dispatch(code, "cumulative");
  };
  if (chunked) dispatch(false, true);
  dispatch(chunked, false);
}

}  // namespace

extern const KernelType kCumulative = {.plan = plan, .extra_bindings = 1};

}  // namespace sanderling::gpu
