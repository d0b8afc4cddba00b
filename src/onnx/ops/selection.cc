// Operators whose results have shapes that the data decides. They run on the CPU between stages.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/allowance.h"
#include "base/buffer.h"
#include "base/string_tensors.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"

namespace sanderling::onnx {
namespace {

using Values = std::vector<AnyValue>;
using Indices = std::vector<int64_t>;

/// Zeros that, unlike a vector's, count against the memory limit.
struct Integers : std::span<int64_t> {
  explicit Integers(int64_t count) : tensor(DType::I64, {count}) {
    span::operator=(tensor.elements<int64_t>());
  }
  Tensor tensor;
};

// `places` has room for them all.
void find_true(std::span<const bool> flags, std::span<int64_t> places) {
  auto next = places.begin();
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    if (flags[i]) *next++ = i;
  }
}

int64_t count_true(std::span<const bool> flags) {
  return std::ranges::count_if(flags, std::identity());
}

// The attribute, normalised. If there is none, the operator works on the flattened input.
std::optional<int> optional_axis(Context& node) {
  if (!node.has("axis")) return std::nullopt;
  return normalize_axis(node.integer("axis"), node[0].rank());
}

Tensor flat_unless(std::optional<int> axis, const Tensor& x) {
  return axis ? x : reshaped(x, {x.size()});
}

void non_zero(Context& node) {
  require(node[0].dtype() != DType::String, "it does not take strings");
  node.replace_argument(0, cast(node[0], DType::Bool));
  node.compute_later([](std::span<AnyValue> in) {
    const Indices& shape = as_tensor(in[0]).shape();
    const std::span flags = as_tensor(in[0]).elements<bool>();
    const int64_t count = count_true(flags);
    Tensor result(DType::I64, {std::ssize(shape), count});
    if (shape.empty()) return Values{result};
    // The first row holds each flat position, until the later axes are divided out of it.
    const std::span places = result.elements<int64_t>().first(count);
    find_true(flags, places);
    for (size_t axis = shape.size() - 1; axis > 0; --axis) {
      const std::span row = result.elements<int64_t>().subspan(axis * places.size());
      for (size_t i = 0; i < places.size(); ++i) {
        row[i] = places[i] % shape[axis];
        places[i] /= shape[axis];
      }
    }
    return Values{result};
  });
}

void compress(Context& node) {
  node.compute_later([axis = optional_axis(node)](std::span<AnyValue> in) {
    const Tensor x = flat_unless(axis, as_tensor(in[0]));
    std::span flags = as_tensor(in[1]).elements<bool>();
    flags = flags.first(std::min<int64_t>(std::ssize(flags), x.shape()[axis.value_or(0)]));
    const Integers places(count_true(flags));
    find_true(flags, places);
    return Values{take(x, axis.value_or(0), places)};
  });
}

// Integers that are ordered as the elements are. All NaNs are equal, and come last.
Integers sort_keys(const Tensor& x) {
  Integers keys(x.size());
  if (x.dtype() == DType::String) {
    const StringViews strings(x);
    const Integers order(x.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t i) { return strings[i]; });
    for (size_t i = 1; i < order.size(); ++i) {
      keys[order[i]] = keys[order[i - 1]] + (strings[order[i]] != strings[order[i - 1]]);
    }
    return keys;
  }
  const std::span bytes = x.bytes();
  for (size_t i = 0; i < keys.size(); ++i) {
    const Scalar bits = load_scalar(x.dtype(), &bytes[i * size_of(x.dtype())]);
    keys[i] = x.dtype() == DType::U64 ? bits ^ INT64_MIN : bits;
    if (!is_float(x.dtype())) continue;
    const int64_t magnitude = bits & INT64_MAX;
    keys[i] = magnitude > from_real(kInfinity) ? INT64_MAX : bits < 0 ? -magnitude : magnitude;
  }
  return keys;
}

Values unique_slices(const Tensor& x, int axis, bool sorted) {
  const Integers keys = sort_keys(x);
  const int64_t length = x.shape()[axis];
  const int64_t inner = element_count(std::span(x.shape()).subspan(axis + 1));
  const auto before = [&](int64_t a, int64_t b) {
    for (int64_t start = 0; start < std::ssize(keys); start += length * inner) {
      const int64_t* left = &keys[start + a * inner];
      const auto [mine, theirs] = std::mismatch(left, left + inner, &keys[start + b * inner]);
      if (mine != left + inner) return *mine < *theirs;
    }
    return false;
  };
  constexpr uint64_t kGroupBytes = 64;
  Allowance scratch;
  std::map<int64_t, int64_t, decltype(before)> groups(before);  // first slice, and group number
  const Integers inverse(length);
  for (int64_t i = 0; i < length; ++i) {
    scratch.cover((groups.size() + 1) * kGroupBytes);
    inverse[i] = groups.try_emplace(i, std::ssize(groups)).first->second;
  }
  const Integers firsts(std::ssize(groups));
  const Integers places(std::ssize(groups));  // of each group in the result
  int64_t rank = 0;
  for (const auto& [first, number] : groups) {
    places[number] = sorted ? rank++ : number;
    firsts[places[number]] = first;
  }
  const Integers counts(std::ssize(groups));
  for (int64_t& number : inverse) {
    number = places[number];
    ++counts[number];
  }
  return {take(x, axis, firsts), firsts.tensor, inverse.tensor, counts.tensor};
}

void unique(Context& node) {
  node.compute_later(
      [axis = optional_axis(node), sorted = node.flag("sorted", true)](std::span<AnyValue> in) {
        return unique_slices(flat_unless(axis, as_tensor(in[0])), axis.value_or(0), sorted);
      });
}

// ---- NonMaxSuppression

struct Box {
  Box(const float* numbers, bool centered) {
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centered ? a - b / 2 : std::min(a, b);
      high[axis] = centered ? a + b / 2 : std::max(a, b);
    }
  }
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  // The intersection over the union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis) {
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low{}, high{};
};

struct Suppression {
  bool centered;
  double most;
  float max_overlap;
  float lowest_score;

  Indices select(const float* boxes, std::span<const float> scores) const {
    Indices candidates;
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      if (scores[i] >= lowest_score) candidates.push_back(i);
    }
    std::ranges::stable_sort(candidates, std::greater(), [&](int64_t i) { return scores[i]; });
    Indices chosen;
    std::vector<Box> kept;
    for (const int64_t i : candidates) {
      if (static_cast<double>(chosen.size()) >= most) break;
      const Box box(boxes + 4 * i, centered);
      if (std::ranges::any_of(kept, [&](const Box& k) { return k.overlap(box) > max_overlap; })) {
        continue;
      }
      chosen.push_back(i);
      kept.push_back(box);
    }
    return chosen;
  }
};

Values suppress(std::span<AnyValue> in, bool centered) {
  const auto setting = [&](size_t index) -> std::optional<double> {
    const Tensor* given = index < in.size() ? std::get_if<Tensor>(&in[index]) : nullptr;
    if (!given || given->size() == 0) return std::nullopt;
    return reals_of(reshaped(*given, {}))[0];
  };
  const auto threshold = static_cast<float>(setting(4).value_or(-kInfinity));
  const Suppression rule{centered, setting(2).value_or(0),
                         static_cast<float>(setting(3).value_or(0)),
                         setting(4) ? std::nextafter(threshold, INFINITY) : threshold};
  const float* boxes = as_tensor(in[0]).elements<float>().data();
  const std::span scores = as_tensor(in[1]).elements<float>();
  const Indices& shape = as_tensor(in[1]).shape();  // batch, classes, boxes
  // A vector that grows takes three times its size for a moment.
  constexpr uint64_t kSlack = 3;
  Allowance scratch;
  if (!scores.empty()) scratch.cover(shape[2] * kSlack * (2 * sizeof(int64_t) + sizeof(Box)));
  Allowance selected;
  Indices triples;
  for (int64_t row = 0; row * shape[2] < std::ssize(scores); ++row) {
    const int64_t image = row / shape[1];
    const Indices chosen =
        rule.select(boxes + image * shape[2] * 4, scores.subspan(row * shape[2], shape[2]));
    selected.cover((triples.size() + 3 * chosen.size()) * kSlack * sizeof(int64_t));
    for (const int64_t box : chosen) triples.insert(triples.end(), {image, row % shape[1], box});
  }
  return {Tensor::copy_of(triples, {std::ssize(triples) / 3, 3})};
}

void non_max_suppression(Context& node) {
  const Value boxes = node.input(0, 3);
  const Value scores = node.input(1, 3);
  require(std::ranges::equal(boxes.shape(), Shape{scores.dim(0), scores.dim(2), 4}, decide_equal),
          "the boxes should be [batch, n, 4] and the scores [batch, classes, n]");
  node.replace_argument(0, cast(boxes, DType::F32));
  node.replace_argument(1, cast(scores, DType::F32));
  node.compute_later([centered = node.flag("center_point_box")](std::span<AnyValue> in) {
    return suppress(in, centered);
  });
}

constexpr const char* kOnCpu = "On the CPU.";

constexpr Operator kRows[] = {
    {"Compress", 2, compress, 1, kOnCpu},
    {"NonMaxSuppression", {2, 5}, non_max_suppression, 1, kOnCpu},
    {"NonZero", 1, non_zero, 1, kOnCpu},
    {"Unique", 1, unique, 4, kOnCpu},
};

}  // namespace

extern const Family kSelection{"Data-dependent shapes", "", kRows};

}  // namespace sanderling::onnx
