#include "providers/webgpu/kernels/combine.h"

namespace sanderling::webgpu {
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

  std::optional<View> runs;
  for (int64_t span = 1; span == 1 || decide_less(span, length);) {
    const int64_t ways = span == 1 ? kFirstWays : kLaterWays;
    const bool last_round = decide_less_equal(length, span * ways);

    Shader shader(kernel);
    set_order(shader, x.dtype, op.largest);
    shader.set("first_round", span == 1);
    shader.set("last_round", last_round);
    shader.set_size("k", op.k);
    shader.set_size("length", length);
    shader.set_size("ways", ways);
    shader.set_size("span", span);
    shader.set_size("runs", ceil_div(length, span));
    shader.set_size("slots", min(op.k, span));
    shader.read("x", x, coordinates);
    if (runs) shader.read("old_runs", *runs, {{0}, {1}});
    if (last_round) {
      shader.write("values", kernel.result(0), coordinates);
      shader.write("positions", kernel.result(1), coordinates);
    } else {
      runs = kernel.scratch(DType::U32, runs_of(span * ways));
      shader.write("new_runs", *runs, {{0}, {1}});
      shader.set_size("new_slots", min(op.k, span * ways));
    }
    Slabs(runs_of(span), 1).dispatch(shader, "top_k");
    span *= ways;
  }
  kernel.name = text("top k in {} rounds", kernel.dispatches.size());
}

}  // namespace

extern const KernelType kTopK = {.plan = plan, .extra_bindings = 1};

}  // namespace sanderling::webgpu
