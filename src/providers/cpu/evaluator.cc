// Runs single ops on dense tensors, on the caller's thread.
#include "providers/cpu/kernels.h"
#include "providers/cpu/provider.h"
#include "providers/cpu/workspace.h"

namespace sanderling::cpu {
namespace {

View view_of(const Tensor& tensor) { return View::dense(tensor.dtype(), tensor.shape()); }
std::byte* data_of(const Tensor& tensor) { return TensorAccess::buffer(tensor)->host; }

void copy(const View& from, std::byte* source, const View& to, std::byte* target) {
  run_once(*make_copy(from, to), {&source, 1}, {&target, 1});
}

void copy_view(const Op& op, const Tensor& x, const Tensor& result) {
  View view = view_of(std::holds_alternative<op::Reshape>(op) ? result : x);
  int64_t offset = 0;
  if (const auto* permute = std::get_if<op::Permute>(&op)) view = view.permuted(permute->order);
  if (const auto* slice = std::get_if<op::Slice>(&op)) {
    offset = slice->start.value() * view.strides[slice->axis];
    view.strides[slice->axis] *= result.shape()[slice->axis] > 1 ? slice->step : 0;
  }
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;  // for Broadcast
  }
  view.shape = result.shape();
  copy(view, data_of(x) + offset * view.element_bytes(), view_of(result), data_of(result));
}

void concatenate(int axis, std::span<const Tensor> parts, const Tensor& result) {
  View place = view_of(result);
  std::byte* target = data_of(result);
  for (const Tensor& part : parts) {
    place.shape = part.shape();
    copy(view_of(part), data_of(part), place, target);
    target += place.shape[axis] * place.strides[axis] * place.element_bytes();
  }
}

void compute(const Op& op, std::span<const Tensor> operands, std::span<const Tensor> results,
             std::vector<Tensor>& keep) {
  Spec spec = {.op = &op, .own_operands = static_cast<int>(operands.size())};
  std::vector<std::byte*> from;
  std::vector<std::byte*> to;
  std::ranges::transform(operands, std::back_inserter(spec.operands), view_of);
  std::ranges::transform(results, std::back_inserter(spec.results), view_of);
  std::ranges::transform(operands, std::back_inserter(from), data_of);
  std::ranges::transform(results, std::back_inserter(to), data_of);
  if (const std::unique_ptr<Kernel> kernel = make_kernel(spec)) run_once(*kernel, from, to, &keep);
}

void evaluate_op(const Op& op, std::span<const Tensor> operands, std::span<const Tensor> results) {
  std::vector<Tensor> keep;
  if (const auto* concat = std::get_if<op::Concat>(&op)) {
    concatenate(concat->axis, operands, results[0]);
  } else if (is_view(op)) {
    copy_view(op, operands[0], results[0]);
  } else {
    compute(op, operands, results, keep);
  }
  // Strings belong to the tensors that they came from.
  for (const Tensor& result : results) {
    if (result.dtype() != DType::String) continue;
    keep.insert(keep.end(), operands.begin(), operands.end());
    std::shared_ptr<const void>& owner = TensorAccess::buffer(result)->owner;
    owner =
        std::make_shared<std::pair<std::shared_ptr<const void>, std::vector<Tensor>>>(owner, keep);
  }
}

}  // namespace

Evaluator make_evaluator() { return evaluate_op; }

}  // namespace sanderling::cpu
