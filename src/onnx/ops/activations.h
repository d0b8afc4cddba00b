#pragma once

#include <optional>
#include <string_view>

#include "onnx/context.h"

namespace sanderling::onnx {

/// An activation function that other operators name in an attribute.
struct Activation {
  std::string_view name;
  Value (*function)(Value x, float alpha, float beta);
  /// The parameters that it takes, with their defaults.
  std::optional<float> alpha = {}, beta = {};
};

/// Ignores case. Throws if there is none.
const Activation& find_activation(std::string_view name);
/// The operator that has the name of one.
Value named_activation(Context& node);

Value silu(Value x);
Value softplus(Value x);
Value gelu_by_tanh(Value x);
/// log(1 + x), which keeps its precision near zero.
Value log_one_plus(Value x);

}  // namespace sanderling::onnx
