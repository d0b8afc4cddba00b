#include "providers/cpu/weights.h"

namespace sanderling::cpu {

Weights::~Weights() {
  for (const auto& [key, buffer] : buffers_) context_.statistics->weight_bytes -= buffer->size;
}

std::byte* Weights::find(const Key& key) const {
  const auto found = buffers_.find(key);
  return found == buffers_.end() ? nullptr : found->second->host;
}

std::byte* Weights::keep(Key key, std::shared_ptr<Buffer> buffer) {
  const auto [entry, added] = buffers_.emplace(std::move(key), std::move(buffer));
  if (added) context_.statistics->weight_bytes += entry->second->size;
  return entry->second->host;
}

Task<std::byte*> Weights::plain(const Constant* constant) {
  Key key = {constant, {}};
  if (std::byte* known = find(key)) co_return known;
  const Tensor tensor = co_await context_.constants->load(constant);
  co_return keep(std::move(key), TensorAccess::buffer(tensor));
}

Task<std::byte*> Weights::packed(const Constant* constant, int64_t offset, const Packing& packing) {
  Key key = {constant, packing.key};
  key.second.push_back(offset);
  if (std::byte* known = find(key)) co_return known;
  Tensor loaded;
  std::byte* source = find({constant, {}});
  if (!source) {
    loaded = co_await context_.constants->load(constant);
    source = TensorAccess::buffer(loaded)->host;
  }
  std::shared_ptr<Buffer> buffer = allocate_host(packing.bytes);
  packing.pack(source + offset * static_cast<int64_t>(size_of(constant->dtype)), buffer->host,
               pool_);
  co_return keep(std::move(key), std::move(buffer));
}

}  // namespace sanderling::cpu
