#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

/// How many runs a round merges. In the first they are single elements, which need no search.
constexpr int64_t kFirstWays = 64;
constexpr int64_t kLaterWays = 8;

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::TopK>();
  const View x = kernel.operand(0);
  const Dim length = x.shape()[op.axis];
  const Coordinates coordinates = {codegen::other_axes(x.rank(), {op.axis}), {op.axis}};
  const Dim lines = length_of(x.shape(), coordinates[0]);
  const auto runs_of = [&](int64_t span) {
    return Shape{lines, ceil_div(length, span) * min(op.k, span)};
  };

  // Each round merges runs that cover `span` elements, until one covers the whole line.
  std::optional<View> runs;
  for (int64_t span = 1; span == 1 || decide_less(span, length);) {
    const int64_t ways = span == 1 ? kFirstWays : kLaterWays;
    const bool last_round = decide_less_equal(length, span * ways);

    Code code(kernel);
    code.set_order(x.dtype, op.largest);
    code.set("first_round", span == 1);
    code.set("last_round", last_round);
    code.set_size("k", op.k);
    code.set_size("length", length);
    code.set_size("ways", ways);
    code.set_size("span", span);
    code.set_size("runs", ceil_div(length, span));
    code.set_size("slots", min(op.k, span));
    code.read("x", x, coordinates);
    if (runs) code.read("old_runs", *runs, {{0}, {1}});
    if (last_round) {
      code.write("values", kernel.result(0), coordinates);
      code.write("positions", kernel.result(1), coordinates);
    } else {
      runs = kernel.scratch(DType::U32, runs_of(span * ways));
      code.write("new_runs", *runs, {{0}, {1}});
      code.set_size("new_slots", min(op.k, span * ways));
    }
    Slabs(runs_of(span), 1).dispatch(code, "top_k");
    span *= ways;
  }
  kernel.name = text("top k in {} rounds", kernel.dispatches.size());
}

}  // namespace

extern const KernelType kTopK = {.plan = plan, .fuses = false, .extra_bindings = 1};

}  // namespace sanderling::gpu
