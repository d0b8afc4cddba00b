#pragma once

#include "onnx/file/model.h"

namespace sanderling::onnx {

/// A node's inputs, and what its subgraphs take from outside themselves.
std::vector<std::string_view> names_read_by(const NodeDef& node);

/// Puts each node after those that it or its subgraphs read, and otherwise keeps their order.
void sort_nodes(std::vector<NodeDef>& nodes);

}  // namespace sanderling::onnx
