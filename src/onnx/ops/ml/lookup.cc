#include "onnx/ops/ml/lookup.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/buffer.h"
#include "base/string_tensors.h"
#include "onnx/ops/host_tensors.h"

namespace sanderling::onnx::ml {
namespace {

template <class Precedes>
std::vector<int64_t> sorted_by(int64_t count, Repeated repeated, const Precedes& precedes) {
  std::vector<int64_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  if (repeated == Repeated::Last) std::ranges::reverse(places);
  std::ranges::stable_sort(places, precedes);
  const auto are_equal = [&](int64_t a, int64_t b) { return !precedes(a, b); };
  places.erase(std::ranges::unique(places, are_equal).begin(), places.end());
  return places;
}

Value places_of_strings(const Tensor& keys, Value x, std::span<const int64_t> distinct) {
  const StringViews texts(keys);
  std::unordered_map<std::string_view, int32_t> known;
  for (const int64_t place : distinct) known[texts[place]] = static_cast<int32_t>(place);
  return host("Lookup", {x}, {DType::I32, x.shape()},
              [keys, known = std::move(known)](std::span<const Tensor> in) {
                const StringViews wanted(in[0]);
                Tensor result = uninitialized_tensor(DType::I32, in[0].shape());
                const std::span places = result.elements<int32_t>();
                const auto absent = static_cast<int32_t>(keys.size());
                for (size_t i = 0; i < places.size(); ++i) {
                  const auto found = known.find(wanted[i]);
                  places[i] = found == known.end() ? absent : found->second;
                }
                return result;
              });
}

/// A binary search, which takes as many steps for every element.
Value places_of_numbers(const Tensor& keys, Value x, const std::vector<int64_t>& distinct) {
  Graph& graph = x.graph();
  const int64_t last = std::ssize(distinct) - 1;
  const Value sorted = constant(graph, take(keys, 0, distinct));
  Value at = integer(graph, DType::I32, 0);
  for (uint64_t step = std::bit_floor(static_cast<uint64_t>(last)); step > 0; step /= 2) {
    const Value further = minimum(at + step, last);
    at = select(less_equal(gather(sorted, further, 0), x), further, at);
  }
  const bool has_nan = is_float(x.dtype()) && std::isnan(reals_of(keys)[distinct.back()]);
  const Value place = gather(cast(vector_of(graph, distinct), DType::I32), at, 0);
  const Value found = select(equal(gather(sorted, at, 0), x), place, keys.size());
  return has_nan ? select(apply(Opcode::IsNan, x), distinct.back(), found) : found;
}

}  // namespace

std::vector<int64_t> sorted_places(const Tensor& keys, Repeated repeated) {
  const auto ascending = [&](const auto& elements) {
    return sorted_by(keys.size(), repeated,
                     [&](int64_t a, int64_t b) { return elements[a] < elements[b]; });
  };
  if (keys.dtype() == DType::String) return ascending(StringViews(keys));
  if (!is_float(keys.dtype())) return ascending(integers_of(keys));
  const std::vector<double> reals = reals_of(keys);
  return sorted_by(keys.size(), repeated, [&](int64_t a, int64_t b) {
    return reals[a] < reals[b] || (std::isnan(reals[b]) && !std::isnan(reals[a]));
  });
}

Value places_among(const Tensor& keys, Value x, Repeated repeated) {
  require(x.dtype() == keys.dtype(), "the input should be {}, as the keys are",
          name_of(keys.dtype()));
  const std::vector<int64_t> distinct = sorted_places(keys, repeated);
  if (distinct.empty()) return filled(x.graph(), DType::I32, x.shape(), 0);
  return x.dtype() == DType::String ? places_of_strings(keys, x, distinct)
                                    : places_of_numbers(keys, x, distinct);
}

}  // namespace sanderling::onnx::ml
