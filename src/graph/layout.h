// Where a view's elements lie in the dense tensor that it looks at.
#pragma once

#include "graph/graph.h"

namespace sanderling {

/// Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ..., counted in elements.
/// A stride may be zero or negative.
struct Layout {
  Shape shape, strides;
  Dim offset = 0;

  static Layout dense(const Shape& shape);
  /// Row-major with no gaps, at any offset.
  bool is_dense() const;
  bool operator==(const Layout&) const = default;
};

/// The same elements in the same order under another shape, if strides can express that.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);
/// Drops axes of length 1 from layouts of one shape, and merges neighbouring axes where all of them
/// allow it. At least one axis remains.
std::vector<Layout> coalesced(std::vector<Layout> layouts);

/// What a view op makes of its operand's layout. Only a Reshape can fail, and then needs a copy.
std::optional<Layout> viewed(Layout layout, const Op& view);

/// The nearest value below `value` that has to be in memory, and where `value` lies in it.
struct View {
  Value base;
  Layout layout;
};
View view_of(Value value);

}  // namespace sanderling
