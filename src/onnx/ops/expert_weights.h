// The formats of QMoE's weights, as the blocks that op::ExpertMatMul takes.
#pragma once

#include "onnx/ops/common.h"

namespace sanderling::onnx {

/// Of the first, second or third projection. Its scales follow.
constexpr int codes_input(int layer) { return 2 + 3 * layer; }

/// Adds that projection's weights to the operands, which hold its input.
op::BlockMatMul read_expert_weights(Context& node, int layer, std::vector<Value>& operands);

}  // namespace sanderling::onnx
