#include "onnx/ops/group_cache.h"

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/quantization.h"

namespace sanderling::onnx {
namespace {

Value count_to(Value beside, Dim length) { return iota(beside.graph(), DType::I32, length); }

/// The positions `places` [batch, n] of each row of a cache.
Value pick_rows(Value cache, Value places) {
  require_countable(product(lengths_of(cache, 0, 3)));
  const Shape lines = {cache.dim(0), cache.dim(1), 1};
  const Value line = reshape(count_to(cache, product(lines)), lines);
  return gather(merge_axes(cache, 0, 3), line * cache.dim(2) + unsqueeze(places, 1), 0);
}

/// A new cache, of `length` positions, with each row's first `kept` [batch, 1] from `past`, then
/// those of `x`, then zeros.
Value write_rows(Value past, Value x, Value kept, Dim length) {
  const Dim count = x.dim(1);
  std::vector<Value> parts = {swap_heads(x),
                              filled(x.graph(), x.dtype(), {x.dim(0), x.dim(2), 1, x.dim(3)}, 0)};
  if (past) parts.push_back(past);
  const Value all = concat(std::move(parts), 2);
  const Value place = count_to(x, length);
  const Value in_past = select(less(place, all.dim(2) - count - 1), place + (count + 1), count);
  return pick_rows(all, select(less(place, kept), in_past, minimum(place - kept, count)));
}

}  // namespace

Value Places::of_tokens(Graph& graph) const {
  const Value counted = iota(graph, DType::I32, count);
  return kept ? kept + counted : counted + (total - count);
}

Cached update_cache(Value past, Value x, const Places& places, bool in_place) {
  const auto& [count, total, kept, filled_rows] = places;
  const bool fixed = past && decide_less_equal(total, past.dim(2));
  if (!decide_equal(x.dim(1), count)) {
    require(decide_equal(x.dim(1), 0) && fixed,
            "key and value should have the query's length, or none and a past that holds all");
    return {past, swap_heads(slice(past, 2, 0, total))};  // it is another layer's cache
  }
  if (!kept && !fixed) {
    const bool is_whole = past && decide_equal(past.dim(2) + count, total);
    return extend(past, is_whole ? past.dim(2) : total - count, x, false);
  }
  if (!kept && in_place) return extend(past, total - count, x, true);

  Value present;
  if (!kept) {
    const Shape rest = {x.dim(0), x.dim(2), past.dim(2) - total, x.dim(3)};
    present = concat(
        {slice(past, 2, 0, total - count), swap_heads(x), filled(x.graph(), x.dtype(), rest, 0)},
        2);
  } else if (fixed && in_place) {
    present = write_at(past, 2, unsqueeze(places.of_tokens(x.graph()), 1), swap_heads(x));
  } else {
    present = write_rows(past, x, kept, fixed ? past.dim(2) : total);
  }
  return {present, swap_heads(slice(present, 2, 0, total))};
}

Dim SlidingCache::held(Dim tokens) const {
  const Dim dropped = capacity - window + 1;
  return tokens - dropped * floor_div(max(tokens - capacity, 0) + dropped - 1, dropped);
}

Value SlidingCache::held(Value tokens) const {
  const Dim dropped = capacity - window + 1;
  return tokens - (maximum(tokens - capacity, 0) + (dropped - 1)) / dropped * dropped;
}

Cached SlidingCache::update(Value past, Value x, const Places& places, bool in_place) const {
  require(decide_less_equal(window, capacity) && decide_equal(x.dim(1), places.count),
          "sliding_window_cache needs a key for each query, and a past that holds the window");
  if (places.kept) {
    const Value before = held(places.kept);
    const Value all = write_rows(past, x, before, capacity + places.count);
    const Value dropped = before + (places.filled - places.kept) - held(places.filled);
    const Value sources = minimum(dropped + count_to(x, capacity), all.dim(2) - 1);
    return {pick_rows(all, sources), swap_heads(all)};
  }
  const Dim before = held(places.total - places.count);
  const Dim after = held(places.total);
  if (in_place && decide_less_equal(before + places.count, capacity)) {
    return extend(past, before, x, true);
  }
  const Value all = concat({slice(past, 2, 0, before), swap_heads(x)}, 2);
  return {
      concat({slice(all, 2, all.dim(2) - after, after), slice(past, 2, after, capacity - after)},
             2),
      swap_heads(all)};
}

CacheFormat::CacheFormat(Value scale, DType stored, int64_t bits, Value x)
    : stored_(stored), type_(x.dtype()), packed_(bits == 4), depth_(x.dim(3)) {
  if (!scale) return;
  require(bits_of(stored) == 8 && (packed_ ? stored == DType::U8 : stored != DType::U8),
          "a cache of {} bits cannot be {}", packed_ ? 4 : 8, name_of(stored));
  scale_ =
      reshape(cast(scale, DType::F32), decide_equal(scale.size(), 1) ? Shape() : lengths_of(x, 2));
}

Value CacheFormat::encoded(Value x) const {
  if (!scale_) return x;
  const Value scaled = cast(x, DType::F32) * (1 / scale_);
  if (!packed_) return round_to(scaled, real(x.graph(), stored_, 0));
  const Value codes = cast(clamp(apply(Opcode::Round, scaled), -8, 7) + 8, DType::U8);
  const Dim odd = 2 * ceil_div(depth_, 2) - depth_;
  return packed_fields(pad(codes, op::Pad::Fill, Shape(4), {0, 0, 0, odd}), 4);
}

Value CacheFormat::decoded(Value x) const {
  if (!scale_) return x;
  if (!packed_) return cast(cast(x, DType::F32) * scale_, type_);
  const Value codes = slice(merge_axes(fields_of(x, 4), 3), 3, 0, depth_);
  return cast((cast(codes, DType::F32) - 8) * scale_, type_);
}

}  // namespace sanderling::onnx
