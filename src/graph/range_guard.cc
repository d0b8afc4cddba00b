#include "graph/range_guard.h"

#include <algorithm>

#include "base/buffer.h"
#include "graph/shape_arithmetic.h"

namespace sanderling {
namespace {

constexpr int kMaxNodes = 24;

bool is_cheap(const Node& node) {
  const Value result = node.result();
  if (!is_integer(result.dtype()) && result.dtype() != DType::Bool) return false;
  if (result.constant()) return result.constant()->bytes() <= Constants::kSmallBytes;
  return is_leaf(node.op) || is_view(node.op) || node.as<op::Map>() || node.as<op::Reduce>() ||
         node.as<op::Concat>();
}

}  // namespace

std::optional<RangeGuard> RangeGuard::of(Value value, Dim low, Dim end) {
  RangeGuard guard;
  guard.low_ = low;
  guard.end_ = end;
  return guard.add(*value.node, 0) ? std::optional(std::move(guard)) : std::nullopt;
}

bool RangeGuard::add(const Node& node, int depth) {
  if (std::ranges::count(nodes_, &node)) return true;
  if (depth + std::ssize(nodes_) >= kMaxNodes || !is_cheap(node)) return false;
  for (const Value operand : node.operands) {
    if (!add(*operand.node, depth + 1)) return false;
  }
  nodes_.push_back(&node);
  return true;
}

std::vector<int> RangeGuard::inputs() const {
  std::vector<int> indices;
  for (const Node* node : nodes_) {
    if (const auto* input = node->as<op::Input>()) indices.push_back(input->index);
  }
  return indices;
}

bool RangeGuard::is_within(const Inputs& inputs) const {
  std::vector<Tensor> results;
  const auto compute = [&](const Node& node) {
    Constants& constants = node.graph->constants;
    if (const auto* input = node.as<op::Input>()) return inputs(input->index);
    if (const auto* known = node.as<op::Literal>()) return tensor_of(*known);
    if (const auto* leaf = node.as<op::Const>()) return constants.read(leaf->constant);
    std::vector<Tensor> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) {
      operands.push_back(results[std::ranges::find(nodes_, operand.node) - nodes_.begin()]);
    }
    Tensor result = uninitialized_tensor(node.results[0].dtype, values_of(node.results[0].shape));
    constants.evaluator()(node.op, operands, {&result, 1});
    return result;
  };
  for (const Node* node : nodes_) results.push_back(compute(*node));
  return std::ranges::all_of(elements_of(results.back()), [&](Dim element) {
    return low_.value() <= element.value() && element.value() < end_.value();
  });
}

}  // namespace sanderling
