#include "providers/cpu/view.h"

#include <algorithm>

namespace sanderling::cpu {

View View::dense(DType type, Lengths shape) {
  Lengths strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return {type, std::move(shape), std::move(strides)};
}

int64_t View::count(int first, int end) const {
  int64_t product = 1;
  for (int axis = first; axis < end; ++axis) product *= shape[axis];
  return product;
}

int64_t View::offset_of(int64_t index, int axes) const {
  int64_t offset = 0;
  for (int axis = axes - 1; axis > 0; --axis) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return axes > 0 ? offset + index * strides[0] : 0;
}

bool View::is_dense() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

View View::permuted(std::span<const int> order) const {
  View result = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

std::vector<int> order_with_last(std::span<const int> axes, int rank) {
  std::vector<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

int merge_axes(std::span<View> views, int first, int end) {
  if (first == end) {
    for (View& view : views) {
      view.shape.insert(view.shape.begin() + first, 1);
      view.strides.insert(view.strides.begin() + first, 0);
    }
    return 1;
  }
  for (int inner = end - 1; inner > first; --inner) {
    const int outer = inner - 1;
    const bool continues = std::ranges::all_of(views, [&](const View& view) {
      return view.shape[outer] == 1 || view.shape[inner] == 1 ||
             view.strides[outer] == view.strides[inner] * view.shape[inner];
    });
    if (!continues) continue;
    for (View& view : views) {
      if (view.shape[inner] != 1) view.strides[outer] = view.strides[inner];
      view.shape[outer] *= view.shape[inner];
      view.shape.erase(view.shape.begin() + inner);
      view.strides.erase(view.strides.begin() + inner);
    }
    --end;
  }
  return end - first;
}

View with_merged_rows(View view) {
  merge_axes({&view, 1}, 0, view.rank() - 1);
  return view;
}

}  // namespace sanderling::cpu
