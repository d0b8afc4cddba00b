#include "session/native/targets.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/fixed_caches.h"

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
  const std::lock_guard turn(buffer->memory->turn);
  Tensor copy =
      TensorAccess::make(tensor.dtype(), tensor.shape(),
                         buffer->memory->allocate(byte_count(tensor.dtype(), tensor.shape())));
  copy.assign(tensor);
  tensor = std::move(copy);
}

}  // namespace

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
    if (!share_memory(*output, *target)) target->assign(*output);
    *output = *target;
  }
}

}  // namespace sanderling
