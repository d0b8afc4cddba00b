// Reduce, ArgReduce, Norm and Softmax.
#include "gpu/kernels/rows.h"

#include "gpu/teams.h"

namespace sanderling::gpu {
namespace {

constexpr int kMostItemWords = 4;
/// The threads of a subgroup, on most GPUs.
constexpr int kUsualSubgroup = 32;

}  // namespace

void plan_rows(Kernel& kernel, std::string_view file, const std::vector<int>& axes,
               RowResult result, const std::function<void(Code&)>& set_up) {
  const View x = kernel.operand(0);
  const Teams teams(x.layout, axes, kernel.gpu.busy_threads());
  const bool elementwise = result == RowResult::Elementwise;
  const int width = teams.width();
  // Where each team has a subgroup's worth of others beside it, a shuffle reaches no member.
  const bool shuffles = kernel.gpu.subgroups && teams.size > 1 &&
                        (!teams.across || Teams::kThreads / teams.size < kUsualSubgroup);
  kernel.name = text("{} {}", file, teams.name());
  kernel.may_race = true;

  Resource items = {};
  if (teams.split) {
    items = kernel.scratch(DType::U32, {teams.jobs, teams.parts, width, kMostItemWords}).resource;
  }

  const auto dispatch = [&](bool reads_items, bool writes_items) {
    Code code(kernel);
    if (shuffles) code.use_subgroups();
    code.set("elementwise", elementwise);
    code.set("reads_items", reads_items);
    code.set("writes_items", writes_items);
    teams.describe_to(code);
    code.set("element", code.type_of(x.dtype));
    // Beside its elements, it may give what it has found of its only row.
    const bool tells = !writes_items && kernel.node.results.size() > 1;
    code.set("tells", tells);
    for (int i = 1; tells && i < std::ssize(kernel.node.results); ++i) {
      code.write(text("result{}", i), kernel.result(i), {{}});
    }
    set_up(code);

    // A second dispatch goes through the elements again only if each has a result.
    const bool reads_x = !reads_items || elementwise;
    code.set("reads_x", reads_x);
    if (reads_x) code.read("x", x, teams.coordinates(), 4);
    const bool residual = reads_x && kernel.node.own_operands == 2;
    code.set("residual", residual);
    if (residual) code.read("residual", kernel.operand(1), teams.coordinates(), 4);
    if (teams.split)
      code.set("items", code.bind(items, "Item", writes_items ? Use::Write : Use::Read));
    if (!writes_items && elementwise) code.write_result("y", teams.coordinates(), 4);
    if (!writes_items && !elementwise) code.write_result("y", {teams.kept}, width);
    code.dispatch(file, teams.groups_per_part() * (reads_x ? teams.parts : 1), Teams::kThreads);
  };
  if (teams.split) dispatch(false, true);
  dispatch(teams.split, false);
}

namespace {

void plan_reduce(Kernel& kernel) {
  const auto& op = kernel.op<op::Reduce>();
  const bool mean = op.kind == op::Reduce::Mean;
  const DType stored = kernel.operand(0).dtype;
  const DType element = is_float(stored) ? DType::F32 : stored;
  // The sum for an integer mean may not wrap.
  const DType item = mean && is_integer(element) && size_of(element) < 8 ? DType::I64 : element;

  plan_rows(kernel, "reduce", op.axes, RowResult::Reduced, [&](Code& code) {
    const std::string count = code.converted(DType::U32, item, "count");
    const std::string result = mean ? code.applied(Opcode::Div, item, "total", count) : "total";
    code.define_combination(codegen::combine_of(op.kind), item);
    code.set("item", code.type_of(item));
    code.set("widened", code.converted(element, item, "element"));
    code.set("finished", code.converted(item, element, result));
  });
}

void plan_arg_reduce(Kernel& kernel) {
  const auto& op = kernel.op<op::ArgReduce>();
  plan_rows(kernel, "arg_reduce", {op.axis}, RowResult::Reduced, [&](Code& code) {
    code.set_order(kernel.operand(0).dtype, op.largest);
    code.set("last", op.last);
  });
}

void plan_norm(Kernel& kernel) {
  const auto& op = kernel.op<op::Norm>();
  plan_rows(kernel, "norm", op.axes, RowResult::Elementwise, [&](Code& code) {
    code.set("center", op.center);
    code.set_real("epsilon", op.epsilon);
  });
}

void plan_softmax(Kernel& kernel) {
  const auto& op = kernel.op<op::Softmax>();
  plan_rows(kernel, "softmax", {op.axis}, RowResult::Elementwise,
            [&](Code& code) { code.set("log", op.log); });
}

}  // namespace

extern const KernelType kReduce = {.plan = plan_reduce, .extra_bindings = 1, .has_draft = true};
extern const KernelType kArgReduce = {.plan = plan_arg_reduce, .extra_bindings = 1};
extern const KernelType kNorm = {
    .plan = plan_norm, .extra_bindings = 1, .has_draft = true, .leads = true};
extern const KernelType kSoftmax = {.plan = plan_softmax, .extra_bindings = 1, .has_draft = true};

}  // namespace sanderling::gpu
