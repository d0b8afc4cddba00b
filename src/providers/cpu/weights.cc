#include "providers/cpu/weights.h"

namespace sanderling::cpu {
namespace {

/// Null if it is not there.
template <class Table>
Table::mapped_type look_up(std::mutex& mutex, const Table& table,
                           const typename Table::key_type& key) {
  const std::lock_guard lock(mutex);
  const auto found = table.find(key);
  return found == table.end() ? typename Table::mapped_type() : found->second;
}

}  // namespace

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
  Tensor tensor = look_up(tables_, plain_, constant);
  if (tensor) co_return TensorAccess::buffer(tensor)->host;
  const std::lock_guard loading(loading_);
  tensor = look_up(tables_, plain_, constant);
  if (!tensor) {
    tensor = co_await context_.constants->load(constant);
    count(static_cast<int64_t>(constant->bytes()));
    const std::lock_guard lock(tables_);
    plain_[constant] = tensor;
  }
  co_return TensorAccess::buffer(tensor)->host;
}

Task<std::byte*> Weights::packed(const Constant* constant, int64_t offset, const Packing& packing,
                                 ThreadPool& pool) {
  std::pair key = {constant, packing.key};
  key.second.push_back(offset);
  if (std::byte* known = look_up(tables_, packed_, key)) co_return known;
  const std::lock_guard loading(loading_);
  if (std::byte* known = look_up(tables_, packed_, key)) co_return known;

  Tensor source = look_up(tables_, plain_, constant);
  if (!source) source = co_await context_.constants->load(constant);
  std::byte* data = allocate(packing.bytes);
  const auto size = static_cast<int64_t>(size_of(constant->dtype));
  packing.pack(TensorAccess::buffer(source)->host + offset * size, data, pool);
  const std::lock_guard lock(tables_);
  co_return packed_[key] = data;
}

}  // namespace sanderling::cpu
