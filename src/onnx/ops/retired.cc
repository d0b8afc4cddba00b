// Operators that ONNX dropped or took over, as ONNX Runtime still runs them.
#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

// The border is left, top, right, bottom. A `scale` is the height and width that stay.
Value crop(Context& node) {
  Value x = node.input(0, 4);
  const Shape border = to_shape(node.integers("border", 4, 0));
  const Shape kept = to_shape(node.integers("scale"));
  require(kept.empty() || kept.size() == 2, "scale should be a height and a width");
  for (int i = 0; i < 2; ++i) {
    const Dim whole = x.dim(2 + i);
    const auto fitting = [&](Dim length, Dim room) {
      require(decide_less_equal(0, length) && decide_less_equal(length, room),
              "the crop does not fit an axis of {}", whole.value());
      return length;
    };
    const Dim start = fitting(border[1 - i], whole);
    const Dim rest = whole - start;
    x = slice(x, 2 + i, start,
              kept.empty() ? rest - fitting(border[3 - i], rest) : fitting(kept[i], rest));
  }
  return x;
}

Value image_scaler(Context& node) {
  const Value x = node.input(0, 4);
  Value y = widen(x) * node.real("scale", 1);
  if (const std::vector<float> bias = node.reals("bias"); !bias.empty()) {
    require(decide_equal(x.dim(1), std::ssize(bias)), "bias should have a number for each channel");
    const Value numbers = constant(node.graph(), Tensor::copy_of(bias, {std::ssize(bias)}));
    y = y + along(cast(numbers, y.dtype()), 1, 4);
  }
  return cast(y, x.dtype());
}

// A model that ONNX Runtime saved for a GPU says where it moved its values.
void copy(Context& node) { node.give(0, node.item(0)); }

Value standard(Context& node) { return as_standard(node, node.op_type()); }

constexpr Operator kRows[] = {
    {"Affine", 1, named_activation},
    {"Crop", 1, crop},
    {"DynamicSlice", {3, 4}, [](Context& node) { return as_standard(node, "Slice"); }},
    {"ImageScaler", 1, image_scaler},
    {"MemcpyFromHost", 1, copy},
    {"MemcpyToHost", 1, copy},
    {"ParametricSoftplus", 1, named_activation},
    {"Scale", 1, [](Context& node) { return node[0] * node.real("scale", 1); }},
    {"ScaledTanh", 1, named_activation},
};

constexpr Operator kAdoptedRows[] = {
    {"GatherND", 2, standard},
    {"GridSample", 2, standard},
    {"Trilu", {1, 2}, standard},
};

}  // namespace

extern const Family kRetired{"Retired, and other old operators", "", kRows};
extern const Family kAdopted{"Since made standard", "com.microsoft", kAdoptedRows};

}  // namespace sanderling::onnx
