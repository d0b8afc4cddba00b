#include "session/adapters.h"

#include <algorithm>

namespace sanderling {
namespace {

void check_fit(const AdapterFile& file, const ModelInfo& model) {
  for (const auto& [name, tensor] : file.parameters) {
    if (std::ranges::count(model.overridable_inputs, name, &ValueInfo::name) ||
        std::ranges::count(model.inputs, name, &ValueInfo::name)) {
      continue;
    }
    fail(ErrorCode::InvalidArgument,
         "the adapter does not fit the model, which has no input or overridable initializer '{}'",
         name);
  }
}

}  // namespace

Task<> Adapters::add_to(Feeds& inputs, const LoraAdapter* adapter, const ModelInfo& model,
                        Provider& provider) {
  if (!adapter || !adapter->file_) {
    fail(ErrorCode::InvalidArgument, "an adapter is null or moved from");
  }
  const Copy* copy = co_await copy_of(adapter->file_, model, provider);
  size_t index = 0;
  for (const auto& [name, on_host] : adapter->file_->parameters) {
    if (inputs.contains(name)) {
      fail(ErrorCode::InvalidArgument, "'{}' comes from an adapter, and from an input or another",
           name);
    }
    inputs[name] = copy->parameters[index++];
  }
}

const Adapters::Copy* Adapters::find(const std::shared_ptr<const AdapterFile>& file) const {
  for (const Copy& copy : copies_) {
    if (!copy.original.owner_before(file) && !file.owner_before(copy.original)) return &copy;
  }
  return nullptr;
}

/// It lasts as long as the file does.
Task<const Adapters::Copy*> Adapters::copy_of(const std::shared_ptr<const AdapterFile>& file,
                                              const ModelInfo& model, Provider& provider) {
  {
    const std::lock_guard lock(mutex_);
    if (const Copy* known = find(file)) co_return known;
  }
  check_fit(*file, model);
  // A graph provider's tensors have types, which only its plans know.
  Queue* queue = provider.takes_graphs() ? nullptr : provider.queue();
  Copy copy{file};
  for (const auto& [name, tensor] : file->parameters) {
    const int64_t bytes = std::ssize(tensor.bytes());
    const bool moves = queue && bytes <= provider.max_tensor_bytes();
    copy.parameters.push_back(moves ? to_device(tensor, *queue) : tensor);
    if (moves) copy.device_bytes += bytes;
  }
  // Other seats may read it only once it has arrived.
  if (queue) co_await queue->finish({});

  const std::lock_guard lock(mutex_);
  if (const Copy* known = find(file)) co_return known;
  statistics_.weight_bytes += copy.device_bytes;
  has_copies_ = true;
  co_return &copies_.emplace_back(std::move(copy));
}

void Adapters::sweep(bool all) {
  if (!has_copies_) return;
  std::list<Copy> dropped;  // after the lock is released
  const std::lock_guard lock(mutex_);
  for (auto next = copies_.begin(); next != copies_.end();) {
    const auto copy = next++;
    if (!all && !copy->original.expired()) continue;
    statistics_.weight_bytes -= copy->device_bytes;
    dropped.splice(dropped.end(), copies_, copy);
  }
  has_copies_ = !copies_.empty();
}

}  // namespace sanderling
