#pragma once

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// Puts each node after those that it or its subgraphs read, and otherwise keeps their order.
void sort_nodes(std::vector<NodeDef>& nodes);

}  // namespace sanderling::onnx
