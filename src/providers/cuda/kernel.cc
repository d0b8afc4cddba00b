#include "providers/cuda/kernel.h"

#include <numeric>

#include "base/fail.h"
#include "codegen/expression.h"

namespace sanderling::cuda {

Array View::array() const {
  const int64_t start = layout.offset.value() * static_cast<int64_t>(size_of(dtype));
  return {values_of(layout.shape), values_of(layout.strides), std::gcd(start, kAlignment)};
}

View Kernel::view_of(const Operand& operand) {
  const Resource resource = operand.constant ? Resource{Resource::Weight, 0, operand.constant}
                                             : Resource{Resource::Storage, operand.storage};
  return {operand.dtype, operand.layout, resource};
}

View Kernel::scratch(DType type, const Shape& shape) {
  if (decide_less(INT32_MAX, product(shape))) {
    fail(ErrorCode::Unsupported,
         "{} needs a temporary of {} elements, more than CUDA kernels count", describe_origin(node),
         product(shape).value());
  }
  const int index = static_cast<int>(scratch_bytes.size());
  scratch_bytes.push_back(product(shape) * static_cast<int64_t>(size_of(type)));
  return {type, Layout::dense(shape), {Resource::Scratch, index}};
}

bool Kernel::call(const std::vector<View>& tensors, const Work& work) {
  const DType type = tensors[0].dtype;
  const bool tf32 = target.tf32 && type == DType::F32;
  Command command{.problem = [=] { return Problem{type, work(), tf32}; }};
  if (!target.routine_for(command.problem())) {
    // Other sizes may have one.
    for (const View& tensor : tensors) pin(product(tensor.shape()));
    return false;
  }
  for (const View& tensor : tensors) {
    const Dim start = tensor.layout.offset * static_cast<int64_t>(size_of(tensor.dtype));
    command.arguments.push_back({tensor.resource, start});
  }
  command.arguments.push_back({scratch(DType::U8, {0}).resource});
  commands.push_back(std::move(command));
  return true;
}

std::optional<std::string> why_declined(const Node& node) {
  const KernelType* kernel = kernel_for(node.op);
  if (!kernel) return text("the CUDA provider has no kernel for {}", name_of(node.op));
  if (const auto type = codegen::foreign_type(node)) {
    return text("the CUDA provider has no {}", name_of(*type));
  }
  if (!node.epilogue.empty() && !kernel->fuses) return "the kernel takes no epilogue";
  return kernel->declines ? kernel->declines(node) : std::nullopt;
}

bool can_read(const Node& node, int operand, const Layout& layout) {
  const KernelType* kernel = kernel_for(node.op);
  return !kernel->reads || kernel->reads(node, operand, layout);
}

}  // namespace sanderling::cuda
