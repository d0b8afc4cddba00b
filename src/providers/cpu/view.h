// Layouts with concrete lengths, and arithmetic on them.
#pragma once

#include <span>
#include <vector>

#include "base/scalar.h"

namespace sanderling::cpu {

using Lengths = std::vector<int64_t>;

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

/// F16, BF16 and the smaller ones, which are computed in F32.
inline bool is_narrow_float(DType type) { return is_float(type) && size_of(type) < 4; }

/// How a tensor's elements lie around its first one. The strides count elements.
struct View {
  DType dtype = DType::Undefined;
  Lengths shape, strides;

  static View dense(DType type, Lengths shape);
  bool operator==(const View&) const = default;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t element_bytes() const { return static_cast<int64_t>(size_of(dtype)); }
  /// The product of the lengths of the axes from `first` up to `end`.
  int64_t count(int first, int end) const;
  int64_t size() const { return count(0, rank()); }
  /// The offset of the element numbered `index` among those of the first `axes` axes.
  int64_t offset_of(int64_t index, int axes) const;

  bool is_dense() const;
  /// Whether neighbours along the last axis are neighbours in memory.
  bool has_dense_rows() const { return shape.back() <= 1 || strides.back() == 1; }
  /// Axis i of the result is axis order[i].
  View permuted(std::span<const int> order) const;
};

/// A dense tensor seen as [outer, length, inner], around the axes from `first` up to `end`.
struct Lines {
  Lines(const View& view, int first, int end)
      : outer(view.count(0, first)),
        length(view.count(first, end)),
        inner(view.count(end, view.rank())) {}
  Lines(const View& view, int axis) : Lines(view, axis, axis + 1) {}

  int64_t count() const { return outer * inner; }
  /// The offset of a line's first element, in a tensor whose lines have this length.
  int64_t start(int64_t line, int64_t line_length) const {
    return line / inner * line_length * inner + line % inner;
  }

  int64_t outer, length, inner;
};

/// The order of axes that moves the ascending `axes` behind the others.
std::vector<int> order_with_last(std::span<const int> axes, int rank);

/// Replaces the axes from `first` up to `end`, in views of one shape, by as few as all of them
/// allow. Returns how many those are, at least one.
int merge_axes(std::span<View> views, int first, int end);

/// The view with as few axes as possible before its last.
View with_merged_rows(View view);

}  // namespace sanderling::cpu
