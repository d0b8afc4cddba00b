// The kernels that fold rows.
#include "providers/webgpu/kernels/combine.h"
#include "providers/webgpu/kernels/rows.h"

namespace sanderling::webgpu {
namespace {

void plan_reduce(Kernel& kernel) {
  const auto& op = kernel.op<op::Reduce>();
  const bool mean = op.kind == op::Reduce::Mean;
  const DType stored = kernel.operand(0).dtype;
  const DType element = is_float(stored) ? DType::F32 : stored;
  // The sum for an integer mean may not wrap.
  const DType item = mean && is_integer(element) && size_of(element) < 8 ? DType::I64 : element;
  const std::string division[] = {"total", codegen::convert(DType::U32, item, "count")};
  const std::string result = mean ? codegen::operation(Opcode::Div, item, item, division) : "total";

  plan_rows(kernel, "reduce", op.axes, RowResult::Reduced, [&](Shader& shader) {
    set_combination(shader, codegen::combine_of(op.kind), item);
    shader.set("widened", codegen::convert(element, item, "element"));
    shader.set("finished", codegen::convert(item, element, result));
  });
}

void plan_arg_reduce(Kernel& kernel) {
  const auto& op = kernel.op<op::ArgReduce>();
  plan_rows(kernel, "arg_reduce", {op.axis}, RowResult::Reduced, [&](Shader& shader) {
    set_order(shader, kernel.operand(0).dtype, op.largest);
    shader.set("last", op.last);
  });
}

void plan_norm(Kernel& kernel) {
  const auto& op = kernel.op<op::Norm>();
  plan_rows(kernel, "norm", op.axes, RowResult::Elementwise, [&](Shader& shader) {
    shader.set("center", op.center);
    shader.set_real("epsilon", op.epsilon);
  });
}

void plan_softmax(Kernel& kernel) {
  const auto& op = kernel.op<op::Softmax>();
  plan_rows(kernel, "softmax", {op.axis}, RowResult::Elementwise,
            [&](Shader& shader) { shader.set("log", op.log); });
}

}  // namespace

extern const KernelType kReduce = {.plan = plan_reduce, .fuses = true, .extra_bindings = 1};
extern const KernelType kArgReduce = {.plan = plan_arg_reduce, .fuses = true, .extra_bindings = 1};
extern const KernelType kNorm = {.plan = plan_norm, .fuses = true, .extra_bindings = 1};
extern const KernelType kSoftmax = {.plan = plan_softmax, .fuses = true, .extra_bindings = 1};

}  // namespace sanderling::webgpu
