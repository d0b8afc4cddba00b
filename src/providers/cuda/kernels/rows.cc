// The kernels that work along rows: the elements that differ only on some axes.
#include <cmath>

#include "codegen/teams.h"
#include "providers/cuda/code.h"

namespace sanderling::cuda {
namespace {

using codegen::kCuda;
using codegen::Teams;

/// `file` includes rows.cu, and `set_up` gives it its values. Few long rows take two commands.
void fold_rows(Kernel& kernel, std::string_view file, const std::vector<int>& axes,
               bool elementwise, const std::function<void(Code&)>& set_up) {
  constexpr int64_t kMostItemWords = 4;
  const View x = kernel.operand(0);
  const Teams teams(x.layout, axes, kernel.target.busy_threads());
  kernel.name = text("{} {}", file, teams.name());
  std::optional<View> items;
  if (teams.split) {
    items = kernel.scratch(DType::U32, {teams.jobs, teams.parts, teams.width() * kMostItemWords});
  }

  const auto add_command = [&](bool reads_items, bool writes_items) {
    Code code(kernel);
    teams.describe_to(code);
    set_up(code);
    code.set("elementwise", elementwise);
    code.set("reads_items", reads_items);
    code.set("writes_items", writes_items);
    code.read("x", x, teams.coordinates(), 4);
    const bool residual = kernel.node.own_operands == 2;
    code.set("residual", residual);
    if (residual) code.read("residual", kernel.operand(1), teams.coordinates(), 4);
    if (items) code.set("items", code.bind(items->resource));
    if (!writes_items && elementwise) code.write_result("y", teams.coordinates(), 4);
    if (!writes_items && !elementwise) code.write_result("y", {teams.kept}, teams.width());
    const Dim parts = reads_items && !elementwise ? 1 : teams.parts;
    code.dispatch(file, teams.groups_per_part() * parts, Teams::kThreads);
  };
  if (teams.split) add_command(false, true);
  add_command(teams.split, false);
}

void plan_reduce(Kernel& kernel) {
  const auto& op = kernel.op<op::Reduce>();
  const bool mean = op.kind == op::Reduce::Mean;
  const DType type = kernel.operand(0).dtype;
  // The sum for an integer mean may not wrap.
  const DType item = mean && is_integer(type) && size_of(type) < 8 ? DType::I64 : type;
  fold_rows(kernel, "reduce", op.axes, false, [&](Code& code) {
    code.define_combination(codegen::combine_of(op.kind), item);
    code.set("item", kCuda.type(item));
    code.set("mean", mean);
  });
}

void plan_arg_reduce(Kernel& kernel) {
  const auto& op = kernel.op<op::ArgReduce>();
  fold_rows(kernel, "arg_reduce", {op.axis}, false, [&](Code& code) {
    code.set("largest", op.largest);
    code.set("last", op.last);
  });
}

void plan_norm(Kernel& kernel) {
  const auto& op = kernel.op<op::Norm>();
  fold_rows(kernel, "norm", op.axes, true, [&](Code& code) {
    code.set("center", op.center);
    code.set_real("epsilon", op.epsilon);
  });
}

void plan_softmax(Kernel& kernel) {
  const auto& op = kernel.op<op::Softmax>();
  fold_rows(kernel, "softmax", {op.axis}, true, [&](Code& code) { code.set("log", op.log); });
}

int64_t square_root(int64_t, int64_t length, int64_t, int64_t) {
  return static_cast<int64_t>(std::sqrt(static_cast<double>(length))) + 1;
}

void plan_cumulative(Kernel& kernel) {
  constexpr int kShortLine = 32;
  const auto& op = kernel.op<op::Cumulative>();
  const View x = kernel.operand(0);
  const Dim length = x.shape()[op.axis];
  const bool chunked =
      decide_less(kShortLine, length) &&
      decide_less(Slabs(x.shape(), op.axis).threads_per_position(), kernel.target.busy_threads());
  // As many chunks as each has elements keeps both of a thread's loops short.
  const Dim chunk_length = chunked ? opaque(square_root, 0, {length, 0, 0}) : length;
  Shape chunks = x.shape();
  chunks[op.axis] = chunked ? ceil_div(length, chunk_length) : 1;
  const Slabs slabs(chunks, op.axis);
  const View totals = kernel.scratch(is_float(x.dtype) ? DType::F32 : x.dtype, chunks);
  kernel.name = chunked ? "cumulative in chunks" : "cumulative";

  for (const bool totalling : {true, false}) {
    if (totalling && !chunked) continue;
    Code code(kernel);
    code.define_combination(op.combine, x.dtype);
    code.set("totalling", totalling);
    code.set_size("length", length);
    code.set_size("chunk_length", chunk_length);
    code.read("x", x, slabs.coordinates(), slabs.width());
    if (totalling) {
      code.write("totals", totals, slabs.coordinates(), slabs.width());
    } else {
      code.read("totals", totals, slabs.coordinates(), slabs.width());
      code.write_result("y", slabs.coordinates(), slabs.width());
    }
    slabs.dispatch(code, "cumulative");
  }
}

void plan_top_k(Kernel& kernel) {
  // How many runs a round merges. In the first they are single elements, which need no search.
  constexpr int64_t kFirstWays = 64, kLaterWays = 8;
  const auto& op = kernel.op<op::TopK>();
  const View x = kernel.operand(0);
  const Dim length = x.shape()[op.axis];
  const Coordinates lines = {codegen::other_axes(x.rank(), {op.axis}), {op.axis}};
  const auto runs_of = [&](int64_t span) {
    return Shape{length_of(x.shape(), lines[0]), ceil_div(length, span) * min(op.k, span)};
  };

  std::optional<View> runs;
  int64_t span = 1;
  for (bool last_round = false; !last_round;) {
    const int64_t ways = span == 1 ? kFirstWays : kLaterWays;
    last_round = decide_less_equal(length, span * ways);
    Code code(kernel);
    code.set("largest", op.largest);
    code.set("first_round", span == 1);
    code.set("last_round", last_round);
    code.set("ways", ways);
    code.set_size("k", op.k);
    code.set_size("length", length);
    code.set_size("span", span);
    code.read("x", x, lines);
    if (runs) code.read("old_runs", *runs, {{0}, {1}});
    if (last_round) {
      code.write("values", kernel.result(0), lines);
      code.write("positions", kernel.result(1), lines);
    } else {
      runs = kernel.scratch(DType::U32, runs_of(span * ways));
      code.write("new_runs", *runs, {{0}, {1}});
    }
    Slabs(runs_of(span), 1).dispatch(code, "top_k");
    span *= ways;
  }
  kernel.name = text("top k in {} rounds", kernel.commands.size());
}

}  // namespace

extern const KernelType kReduce = {.plan = plan_reduce};
extern const KernelType kArgReduce = {.plan = plan_arg_reduce};
extern const KernelType kNorm = {.plan = plan_norm};
extern const KernelType kSoftmax = {.plan = plan_softmax};
extern const KernelType kCumulative = {.plan = plan_cumulative};
extern const KernelType kTopK = {.plan = plan_top_k, .fuses = false};

}  // namespace sanderling::cuda
