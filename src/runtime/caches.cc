#include "runtime/caches.h"

#include <algorithm>

namespace sanderling {
namespace {

/// The most that a short cache spends on kLeastCacheRoom.
constexpr int64_t kLeastRoomBytes = 1 << 20;

size_t row_bytes(const CacheGroup::Cache& cache, int64_t positions) {
  return static_cast<size_t>(cache.position_bytes.value() * positions);
}

/// Half as much again, so that each position is copied only a few times in all.
int64_t capacity_for(const CacheGroup& group) {
  const int64_t length = group.length.value();
  int64_t capacity = INT64_MAX;
  for (const CacheGroup::Cache& cache : group.caches) {
    const int64_t bytes = cache.rows.value() * cache.position_bytes.value();
    if (bytes == 0) return length;
    const int64_t room = std::max(length / 2, std::min(kLeastCacheRoom, kLeastRoomBytes / bytes));
    capacity = std::min({capacity, length + room, cache.writer->max_tensor_bytes() / bytes});
  }
  return std::max(capacity, length);
}

/// If the pasts are all prefixes of storages that are alike, fills those in and returns how many
/// positions they hold.
std::optional<int64_t> find_storages(const CacheGroup& group, std::span<const Tensor> pasts,
                                     std::span<CachePlace> places) {
  std::optional<int64_t> capacity;
  for (size_t i = 0; i < pasts.size(); ++i) {
    const CacheGroup::Cache& cache = group.caches[i];
    const std::shared_ptr<Prefix>& prefix = TensorAccess::buffer(pasts[i])->prefix;
    const Prefix::Rows rows = prefix ? prefix->rows() : Prefix::Rows();
    if (!rows.storage || rows.storage->memory != cache.writer->memory() ||
        rows.count != static_cast<size_t>(cache.rows.value()) || row_bytes(cache, 1) == 0 ||
        rows.bytes != row_bytes(cache, group.past_length.value())) {
      return std::nullopt;
    }
    if (!capacity) capacity = rows.pitch / row_bytes(cache, 1);
    if (rows.pitch != row_bytes(cache, *capacity)) return std::nullopt;
    places[i].past = rows.storage;
  }
  return capacity;
}

bool extend_all(const CacheGroup& group, std::span<const Tensor> pasts,
                std::span<CachePlace> places) {
  for (size_t i = 0; i < pasts.size(); ++i) {
    const size_t bytes = row_bytes(group.caches[i], group.length.value());
    places[i].present = places[i].past;
    places[i].prefix = TensorAccess::buffer(pasts[i])->prefix->extended(bytes);
    if (places[i].prefix) continue;
    for (CachePlace& place : places) place = {place.past};
    return false;
  }
  return true;
}

}  // namespace

CacheGroup::CacheGroup(Symbols& symbols, Dim past_length, Dim length)
    : past_length(past_length),
      length(length),
      past_capacity(symbols.add_length("past capacity", past_length.value())),
      capacity(symbols.add_length("capacity", length.value())),
      copies(symbols.add_length("copies", 1)) {}

std::vector<CachePlace> place_caches(const CacheGroup& group, std::span<const Tensor> pasts,
                                     bool kept, Symbols& symbols, HostPool& pool, Queue* queue) {
  std::vector<CachePlace> places(pasts.size());
  const std::optional<int64_t> past_capacity = find_storages(group, pasts, places);
  for (size_t i = 0; !past_capacity && i < pasts.size(); ++i) {
    places[i].past = TensorAccess::buffer(dense(pasts[i], queue));
  }
  const bool in_place = kept && past_capacity && extend_all(group, pasts, places);
  const int64_t length = group.length.value();
  const int64_t capacity = in_place ? *past_capacity : kept ? capacity_for(group) : length;
  for (size_t i = 0; !in_place && capacity > length && i < pasts.size(); ++i) {
    const CacheGroup::Cache& cache = group.caches[i];
    const auto rows = static_cast<size_t>(cache.rows.value());
    const size_t pitch = row_bytes(cache, capacity);
    places[i].present =
        cache.writer->memory() ? queue->allocate(rows * pitch) : pool.allocate(rows * pitch);
    places[i].prefix = Prefix::start({places[i].present, rows, row_bytes(cache, length), pitch});
  }
  symbols.assign(std::array{group.past_capacity, group.capacity, group.copies},
                 std::array<int64_t, 3>{past_capacity.value_or(group.past_length.value()), capacity,
                                        in_place ? 0 : 1});
  return places;
}

}  // namespace sanderling
