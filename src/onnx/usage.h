// What each operator does with the attributes that a node may have.
#pragma once

#include <string_view>

namespace sanderling::onnx {

/// Each member is a list of words, with a space between them.
struct Usage {
  /// Of any domain and opset.
  std::string_view operators;
  /// The attributes that their lowerings read.
  std::string_view read;
  /// What a lowering may leave unread, as it then has no bearing on the result: attributes, inputs
  /// by their number, and `name=1` for an integer attribute that is harmless only at that value.
  std::string_view harmless;
};

/// Empty for an operator that has no attributes and reads all its inputs.
Usage usage_of(std::string_view op_type);

bool has_word(std::string_view words, std::string_view word);

}  // namespace sanderling::onnx
