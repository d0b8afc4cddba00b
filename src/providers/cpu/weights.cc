#include "providers/cpu/weights.h"

namespace sanderling::cpu {

Weights::~Weights() { count(-bytes_); }

void Weights::count(int64_t bytes) {
  bytes_ += bytes;
  context_.statistics->weight_bytes += bytes;
}

/// From slabs, so that weights smaller than a huge page can share one.
std::byte* Weights::allocate(int64_t bytes) {
  constexpr int64_t kLargestSlab = int64_t{64} << 20;
  bytes = round_up(bytes, kAlignment);
  if (slabs_.empty() || slab_used_ + bytes > slabs_.back().size()) {
    slab_used_ = 0;
    slabs_.emplace_back(nullptr).reserve(std::max(bytes, std::min(bytes_, kLargestSlab)));
  }
  slab_used_ += bytes;
  count(bytes);
  return slabs_.back().data() + slab_used_ - bytes;
}

Task<std::byte*> Weights::plain(const Constant* constant) {
  if (!plain_.contains(constant)) {
    Tensor tensor = co_await context_.constants->load(constant);
    plain_[constant] = std::move(tensor);
    count(static_cast<int64_t>(constant->bytes()));
  }
  co_return TensorAccess::buffer(plain_[constant])->host;
}

Task<std::byte*> Weights::packed(const Constant* constant, int64_t offset, const Packing& packing) {
  std::pair key = {constant, packing.key};
  key.second.push_back(offset);
  if (const auto known = packed_.find(key); known != packed_.end()) co_return known->second;
  Tensor source;
  if (plain_.contains(constant)) {
    source = plain_[constant];
  } else {
    source = co_await context_.constants->load(constant);
  }
  std::byte* data = allocate(packing.bytes);
  const auto size = static_cast<int64_t>(size_of(constant->dtype));
  packing.pack(TensorAccess::buffer(source)->host + offset * size, data, pool_);
  co_return packed_[key] = data;
}

}  // namespace sanderling::cpu
