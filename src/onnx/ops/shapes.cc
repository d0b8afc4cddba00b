// Operators that read a shape, or see the same elements in another one.
#include <algorithm>

#include "base/buffer.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

Value shape_of(Context& node) {
  const int rank = node[0].rank();
  const auto bound = [&](const char* name, int otherwise) {
    const int64_t axis = node.integer(name, otherwise);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return shape_tensor(node.graph(), lengths_of(node[0], bound("start", 0), bound("end", rank)));
}

Value reshape_to(Context& node) {
  const Value x = node[0];
  require(node.has(1) || node.has("shape"), "the shape is missing");
  const Shape given = node.dims(1, "shape");
  const bool zero_copies = !node.flag("allowzero");
  Shape shape = given;
  std::optional<int> inferred;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Dim& length = shape[axis];
    if (axis < x.rank() && length == x.dim(axis)) continue;  // right even if it is zero
    if (decide_less(length, 0)) {
      require(!inferred && decide_equal(length, -1), "the shape {} may have one -1, and no less",
              describe(values_of(given)));
      inferred = axis;
      length = 1;
    } else if (zero_copies && decide_equal(length, 0)) {
      length = x.dim(axis);
    }
  }
  if (inferred) shape[*inferred] = floor_div(x.size(), product(shape));
  require(decide_equal(product(shape), x.size()), "{} elements do not fit the shape {}",
          x.size().value(), describe(values_of(given)));
  return reshape(x, shape);
}

Value flatten(Context& node) {
  const Value x = node[0];
  const int64_t given = node.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : normalize_axis(given, x.rank());
  return reshape(x, {product(lengths_of(x, 0, axis)), product(lengths_of(x, axis))});
}

Value squeeze_axes(Context& node) {
  Value x = node[0];
  std::vector<int> axes = distinct_axes(pin_all(node.dims(1, "axes")), x.rank());
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (decide_equal(x.dim(axis), 1)) axes.push_back(axis);
    }
  }
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = squeeze(x, axis);
  return x;
}

Value unsqueeze_axes(Context& node) {
  Value x = node[0];
  const std::vector<int64_t> given = pin_all(node.dims(1, "axes"));
  std::vector<int> axes = distinct_axes(given, x.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) x = unsqueeze(x, axis);
  return x;
}

Value transpose(Context& node) {
  const Value x = node[0];
  std::vector<int64_t> order = node.integers("perm");
  if (order.empty()) {
    order = axis_range(0, x.rank());
    std::ranges::reverse(order);
  }
  return permute(x, distinct_axes(order, x.rank()));
}

Value expand(Context& node) {
  return broadcast(node[0], broadcast_shapes(node[0].shape(), node.dims(1)));
}

Value depth_to_space(Context& node) {
  const Value x = node.input(0, 4);
  const Dim block = node.integer("blocksize");
  require(block.value() > 0, "the block size must be positive");
  const Dim channels = floor_div(x.dim(1), block * block);
  const Value moved = node.choice("mode", {"DCR", "CRD"}) == 0
                          ? permute(split_axis(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2})
                          : permute(split_axis(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return reshape(moved, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(Context& node) {
  const Value x = node.input(0, 4);
  const Dim block = node.integer("blocksize");
  require(block.value() > 0, "the block size must be positive");
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), floor_div(x.dim(2), block), block,
                                   floor_div(x.dim(3), block), block});
  const Value moved = node.choice("mode", {"DCR", "CRD"}) == 0
                          ? permute(blocks, {0, 3, 5, 1, 2, 4})
                          : permute(blocks, {0, 1, 3, 5, 2, 4});
  return merge_axes(moved, 1, 4);
}

constexpr Operator kRows[] = {
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 2, expand},
    {"Flatten", 1, flatten},
    {"Identity", 1, [](Context& node) { node.give(0, node.item(0)); }},
    {"Reshape", {1, 2}, reshape_to},
    {"Shape", 1, shape_of},
    {"Size", 1, [](Context& node) { return integer(node.graph(), DType::I64, node[0].size()); }},
    {"SpaceToDepth", 1, space_to_depth},
    {"Squeeze", {1, 2}, squeeze_axes},
    {"Transpose", 1, transpose},
    {"Unsqueeze", {1, 2}, unsqueeze_axes},
};

}  // namespace

extern const Family kShapes{"Shapes", "", kRows};

}  // namespace sanderling::onnx
