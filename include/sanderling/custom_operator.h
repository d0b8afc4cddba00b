#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "sanderling/info.h"

namespace sanderling {

using AttributeValue = std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>,
                                    std::vector<float>, std::vector<std::string>>;

/// One use of a custom operator in a model.
struct CustomNode {
  std::string name, domain, op_type;
  /// The version of its domain.
  int64_t opset = 0;
  /// One that is left out has no name. They have the types that the model declares, if it does.
  std::vector<ValueInfo> inputs, outputs;
  std::map<std::string, AttributeValue> attributes;
  /// Reads an input that is an initializer, and gives an empty Tensor for any other. It is good for
  /// as long as the kernel lives.
  std::function<Tensor(size_t index)> constant_input;
};

/// Takes the node's inputs on the CPU, which it must not change, and gives all its outputs. Either
/// may be empty where it is left out. Runs call it side by side.
using CustomKernel = std::function<std::vector<AnyValue>(std::span<const AnyValue>)>;

/// An operator that the caller computes. It takes the place of any other of its name.
struct CustomOperator {
  std::string domain, name;
  /// Called for each node, as the model is loaded.
  std::function<CustomKernel(const CustomNode&)> create;
};

}  // namespace sanderling
