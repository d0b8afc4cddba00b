// What no lowering reads might change the result, so it is refused: each function here throws
// Unsupported for an attribute or an input that is left over, unless usage.cc calls it harmless.
#pragma once

#include <functional>

#include "onnx/attributes.h"

namespace sanderling::onnx {

/// As the model loads, for what the operator never reads.
void refuse_unknown(const Site& site, int most_inputs);

// Once the lowering has run, for what it did not read of this node.
bool has_unread_attributes(const Site& site);
void refuse_unread_attributes(const Site& site);
void refuse_unread_inputs(const Site& site, const std::function<bool(int index)>& is_read);

}  // namespace sanderling::onnx
