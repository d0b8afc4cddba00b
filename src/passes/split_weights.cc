#include "passes/cuts.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// An axis of a product's weights or of a Gather's table is the last of the result, so the results
/// for some columns at a time can be joined.
Value split(const Node& node, int64_t max_bytes) {
  const auto* gather = node.as<op::Gather>();
  const bool is_product =
      node.as<op::MatMul>() || node.as<op::BlockMatMul>() || node.as<op::ExpertMatMul>();
  if (!gather && !is_product) return {};
  const int table = gather ? 0 : 1;
  const Value weights = node.operands[table];
  const Constant* whole = weights.constant();
  if (!whole || static_cast<int64_t>(whole->bytes()) <= max_bytes) return {};
  if (gather && gather->axis == weights.rank() - 1) return {};

  constexpr int64_t kAlignment = 16;
  const Cuts cuts = gather ? Cuts(std::vector{weights.rank() - 1, kWhole})
                           : cuts_of(node, node.result().rank() - 1);
  if (!cuts) return {};
  const int64_t columns = weights.dim((*cuts)[table]).value();
  const int64_t column_bytes = static_cast<int64_t>(whole->bytes()) / columns;
  const int64_t most = max_bytes / column_bytes / kAlignment * kAlignment;
  if (most == 0) return {};
  std::vector<Value> parts;
  for (int64_t start = 0; start < columns; start += most) {
    std::vector<Value> operands = node.operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if ((*cuts)[i] == kWhole) continue;
      operands[i] = slice(operands[i], (*cuts)[i], start, std::min(most, columns - start));
    }
    parts.push_back(node.graph->add(node.op, std::move(operands)));
  }
  return concat(std::move(parts), -1);
}

}  // namespace

void split_weights(Graph& graph, int64_t max_bytes) {
  // Packing pads weights, and they must still fit.
  const int64_t room = max_bytes - max_bytes / 8;
  rewrite(graph, [&](const Node& node, const Uses&) { return one_or_none(split(node, room)); });
}

}  // namespace sanderling
