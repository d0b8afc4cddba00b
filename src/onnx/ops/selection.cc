// Operators whose results have shapes that the data decides. They run on the CPU between stages.
#include <algorithm>
#include <cmath>

#include "base/buffer.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"

namespace sanderling::onnx {
namespace {

using Values = std::vector<AnyValue>;
using Indices = std::vector<int64_t>;

Indices true_places(const AnyValue& flags) {
  const std::span elements = as_tensor(flags).elements<bool>();
  Indices places;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i]) places.push_back(i);
  }
  return places;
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
    Indices places = true_places(in[0]);
    Tensor result(DType::I64, {std::ssize(shape), std::ssize(places)});
    for (size_t axis = shape.size(); axis-- > 0;) {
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
    Indices places = true_places(in[1]);
    std::erase_if(places, [&](int64_t place) { return place >= x.shape()[axis.value_or(0)]; });
    return Values{take(x, axis.value_or(0), places)};
  });
}

// Integers that are ordered as the elements are. All NaNs are equal, and come last.
Indices sort_keys(const Tensor& x) {
  Indices keys(x.size());
  if (x.dtype() == DType::String) {
    const std::vector<std::string> strings = x.strings();
    std::vector<std::string_view> sorted(strings.begin(), strings.end());
    std::ranges::sort(sorted);
    for (size_t i = 0; i < keys.size(); ++i) {
      keys[i] = std::ranges::lower_bound(sorted, std::string_view(strings[i])) - sorted.begin();
    }
    return keys;
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    const Scalar bits = load_scalar(x.dtype(), &x.bytes()[i * size_of(x.dtype())]);
    keys[i] = x.dtype() == DType::U64 ? bits ^ INT64_MIN : bits;
    if (!is_float(x.dtype())) continue;
    const int64_t magnitude = bits & INT64_MAX;
    keys[i] = magnitude > from_real(kInfinity) ? INT64_MAX : bits < 0 ? -magnitude : magnitude;
  }
  return keys;
}

Values unique_slices(const Tensor& x, int axis, bool sorted) {
  const Indices keys = sort_keys(x);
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
  std::map<int64_t, int64_t, decltype(before)> groups(before);  // first slice, and group number
  Indices firsts;
  Indices inverse(length);
  for (int64_t i = 0; i < length; ++i) {
    const auto [group, is_new] = groups.try_emplace(i, std::ssize(firsts));
    if (is_new) firsts.push_back(i);
    inverse[i] = group->second;
  }
  if (sorted) {
    Indices ranks(firsts.size());
    firsts.clear();
    for (const auto& [first, number] : groups) {
      ranks[number] = std::ssize(firsts);
      firsts.push_back(first);
    }
    for (int64_t& number : inverse) number = ranks[number];
  }
  Indices counts(firsts.size());
  for (const int64_t number : inverse) ++counts[number];
  return {take(x, axis, firsts), integer_vector(firsts), integer_vector(inverse),
          integer_vector(counts)};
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
    return reals_of(*given)[0];
  };
  const auto threshold = static_cast<float>(setting(4).value_or(-kInfinity));
  const Suppression rule{centered, setting(2).value_or(0),
                         static_cast<float>(setting(3).value_or(0)),
                         setting(4) ? std::nextafter(threshold, INFINITY) : threshold};
  const float* boxes = as_tensor(in[0]).elements<float>().data();
  const std::span scores = as_tensor(in[1]).elements<float>();
  const Indices& shape = as_tensor(in[1]).shape();  // batch, classes, boxes
  Indices triples;
  for (int64_t row = 0; row * shape[2] < std::ssize(scores); ++row) {
    const int64_t image = row / shape[1];
    for (const int64_t box :
         rule.select(boxes + image * shape[2] * 4, scores.subspan(row * shape[2], shape[2]))) {
      triples.insert(triples.end(), {image, row % shape[1], box});
    }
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
