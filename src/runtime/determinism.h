#pragma once

#include "base/scalar.h"
#include "runtime/provider.h"

namespace sanderling {

/// A GPU's threads queue a row's updates as they come, and the order bears on a float's rounding.
inline std::optional<std::string> why_not_deterministic_on_gpu(const Node& node) {
  const auto* scatter = node.as<op::Scatter>();
  if (!scatter || !is_float(node.operands[0].dtype())) return std::nullopt;
  if (scatter->combine != op::Combine::Sum && scatter->combine != op::Combine::Product) {
    return std::nullopt;
  }
  return "the session is deterministic, and a GPU combines scattered floats in any order";
}

}  // namespace sanderling
