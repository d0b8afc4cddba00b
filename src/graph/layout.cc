#include "graph/layout.h"

#include <algorithm>

namespace sanderling {

Layout Layout::dense(const Shape& shape) {
  Layout layout{shape, shape};
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride = stride * shape[axis]) {
    layout.strides[axis] = stride;
  }
  return layout;
}

bool Layout::is_dense() const {
  const Layout packed = dense(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != packed.strides[axis]) return false;
  }
  return true;
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  Layout result = Layout::dense(shape);
  result.offset = layout.offset;
  if (layout.is_dense() || product(shape) == 0) return result;
  // Each run of evenly spaced elements must be covered by whole axes of the new shape.
  const Layout runs = coalesced({layout})[0];
  size_t axis = shape.size();
  for (size_t run = runs.shape.size(); run-- > 0;) {
    Dim covered = 1;
    while (axis > 0 && (covered != runs.shape[run] || shape[axis - 1] == 1)) {
      --axis;
      result.strides[axis] = runs.strides[run] * covered;
      covered = covered * shape[axis];
    }
    if (covered != runs.shape[run]) return std::nullopt;
  }
  return result;
}

std::vector<Layout> coalesced(std::vector<Layout> layouts) {
  if (layouts.empty()) return layouts;
  const Shape shape = layouts[0].shape;
  Shape merged;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool continues = !merged.empty() && std::ranges::all_of(layouts, [&](const Layout& one) {
      return one.strides[merged.size() - 1] == one.strides[axis] * shape[axis];
    });
    if (!continues) merged.emplace_back(1);
    merged.back() = merged.back() * shape[axis];
    for (Layout& layout : layouts) layout.strides[merged.size() - 1] = layout.strides[axis];
  }
  for (Layout& layout : layouts) {
    layout.strides.resize(merged.size());
    layout.shape = merged;
    if (merged.empty()) layout.shape = layout.strides = {1};
  }
  return layouts;
}

std::optional<Layout> viewed(Layout layout, const Op& view) {
  if (const auto* reshape = std::get_if<op::Reshape>(&view))
    return reshaped(layout, reshape->shape);
  if (const auto* permute = std::get_if<op::Permute>(&view)) {
    const Layout source = layout;
    for (size_t axis = 0; axis < source.shape.size(); ++axis) {
      layout.shape[axis] = source.shape[permute->order[axis]];
      layout.strides[axis] = source.strides[permute->order[axis]];
    }
  } else if (const auto* slice = std::get_if<op::Slice>(&view)) {
    Dim& stride = layout.strides[slice->axis];
    layout.offset = layout.offset + slice->start * stride;
    layout.shape[slice->axis] = slice->length;
    stride = stride * slice->step;
  } else {
    const Shape& shape = std::get<op::Broadcast>(view).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (layout.shape[axis] != shape[axis] && decide_equal(layout.shape[axis], 1)) {
        layout.strides[axis] = 0;
      }
    }
    layout.shape = shape;
  }
  return layout;
}

View view_of(Value value) {
  std::vector<Value> views;
  for (; is_view(value.node->op); value = value.node->operands[0]) views.push_back(value);
  View view{value, Layout::dense(value.shape())};
  for (; !views.empty(); views.pop_back()) {
    const Value next = views.back();
    const std::optional<Layout> layout = viewed(view.layout, next.node->op);
    view = layout ? View{view.base, *layout} : View{next, Layout::dense(next.shape())};
  }
  return view;
}

}  // namespace sanderling
