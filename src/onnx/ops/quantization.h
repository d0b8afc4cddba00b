#pragma once

#include "graph/quantized.h"
#include "onnx/context.h"

namespace sanderling::onnx {

/// Inputs by their positions. A scale that is left out is one, and a zero point is zero. Either
/// has no axes if it has one element.
Quantized read_quantized(Context& node, int values, int scale, int zero);
/// A tensor, its scale and its zero point, from input `first` on.
inline Quantized read_quantized(Context& node, int first) {
  return read_quantized(node, first, first + 1, first + 2);
}
/// For an input that an operator does not have.
constexpr int kNoInput = INT32_MAX;

/// Rounds F32 values that are already divided by their scale, to the type of the zero point.
Value round_to(Value scaled, Value zero, bool saturate = true);

/// a times b as F32. A vector of scales or zero points has one for each row of a or column of b.
Value dequantized_matmul(Quantized a, Quantized b);
/// As DynamicQuantizeLinear.
Quantized quantize_dynamically(Value x);

Value quantize_linear(Context& node);
Value dequantize_linear(Context& node);
Value linear_conv(Context& node);

}  // namespace sanderling::onnx
