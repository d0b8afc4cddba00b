#include "session/native/targets.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/fixed_caches.h"
#include "session/native/device_tensors.h"

namespace sanderling {
namespace {

void check_fits(const std::string& name, const AnyValue& output, const Tensor& target) {
  const auto shown = [](const Tensor& tensor) {
    return name_of(tensor.dtype()) + describe(tensor.shape());
  };
  const auto* tensor = std::get_if<Tensor>(&output);
  if (tensor && tensor->dtype() == target.dtype() && tensor->shape() == target.shape()) return;
  fail(ErrorCode::InvalidArgument, "output '{}': cannot store {} in {}", name,
       tensor ? shown(*tensor) : "a sequence or an empty optional", shown(target));
}

/// Any tensor may become a target, so none may share its buffer. The engine has seen to that
/// wherever memory has addresses.
void make_independent(Tensor& tensor) {
  const std::shared_ptr<Buffer>& buffer = TensorAccess::buffer(tensor);
  if (!buffer->memory || buffer->prefix || buffer.use_count() == 1) return;
  Tensor copy = copy_on_device(tensor, *buffer->memory->open_queue());
  TensorAccess::buffer(copy)->verdict = buffer->verdict;
  tensor = std::move(copy);
}

void store(const Tensor& output, const Tensor& target, bool waits) {
  const Buffer& from = *TensorAccess::buffer(output);
  Buffer& to = *TensorAccess::buffer(target);
  if (share_memory(output, target)) {
    if (to.verdict != from.verdict) to.verdict = from.verdict;
  } else if (to.memory && to.memory == from.memory) {
    store_on_device(output, target, waits);
  } else {
    target.assign(output);
  }
}

}  // namespace

bool overwrites_an_input(const Feeds& inputs, const RunOptions& options) {
  return std::ranges::any_of(inputs, [&](const auto& input) {
    const auto* tensor = std::get_if<Tensor>(&input.second);
    return tensor && std::ranges::any_of(options.output_tensors, [&](const auto& target) {
             return share_memory(*tensor, target.second);
           });
  });
}

void store_in_targets(std::span<AnyValue> outputs, const RunOptions& options,
                      const ModelInfo& model) {
  // An output may lie in another's target, so all are safe before any is stored.
  std::vector<std::pair<Tensor*, const Tensor*>> stores;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = options.outputs.empty() ? model.outputs[i].name : options.outputs[i];
    if (const auto found = options.output_tensors.find(name);
        found != options.output_tensors.end()) {
      check_fits(name, outputs[i], found->second);
      auto& tensor = std::get<Tensor>(outputs[i]);
      stores.emplace_back(&tensor, &found->second);
      if (share_memory(tensor, found->second)) continue;
    }
    std::ranges::for_each(tensors_in(outputs[i]), make_independent);
  }
  for (const auto& [output, target] : stores) {
    store(*output, *target, options.wait);
    *output = *target;
  }
}

}  // namespace sanderling
