#include <algorithm>
#include <numeric>

#include "graph/layout.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

using Order = std::vector<int>;

/// The order that at least half of the large operands are permuted by.
const Order* common_order(std::span<const Value> operands) {
  std::vector<const op::Permute*> votes;
  for (const Value operand : operands) {
    if (operand.constant() || operand.as<op::Broadcast>()) continue;
    votes.push_back(operand.as<op::Permute>());
  }
  for (const op::Permute* vote : votes) {
    const auto agrees = [&](const op::Permute* other) { return other && *other == *vote; };
    if (vote && 2 * std::ranges::count_if(votes, agrees) >= std::ssize(votes)) return &vote->order;
  }
  return nullptr;
}

Shape unpermuted(const Shape& shape, const Order& order) {
  Shape source = shape;
  for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = shape[axis];
  return source;
}

/// The op that does below the Permute what `node` does above it.
std::optional<Op> below_permute(const Node& node, const Order& order) {
  const int last = static_cast<int>(order.size()) - 1;
  const auto* softmax = node.as<op::Softmax>();
  const auto* norm = node.as<op::Norm>();
  // These are quickest along rows, and a matrix product tends to want their rows next.
  if ((softmax && softmax->axis == last) || (norm && norm->axes == Order{last}))
    return std::nullopt;
  if (node.as<op::Gather>() && node.operands[1].rank() != 1) return std::nullopt;
  // A tap that reads a whole row of channels pays for its index and its weight only once.
  const auto* resize = node.as<op::Resize>();
  if (resize && resize->axis == 0 && last == 1) return std::nullopt;

  Op sunk = node.op;
  const auto follow = [&]<class T>(T& some) {
    if constexpr (std::is_same_v<T, op::Map>) {
      some.shape = unpermuted(some.shape, order);
    } else if constexpr (std::is_same_v<T, op::Pad>) {
      some.before = unpermuted(some.before, order);
      some.after = unpermuted(some.after, order);
    } else if constexpr (requires { some.axes; }) {
      for (int& axis : some.axes) axis = order[axis];
      std::ranges::sort(some.axes);
    } else if constexpr (requires { some.axis; }) {
      some.axis = order[some.axis];
    } else {
      return false;
    }
    return true;
  };
  return std::visit(follow, sunk) ? std::optional(std::move(sunk)) : std::nullopt;
}

/// Reshape(Permute(x)) as Permute(Reshape(x)), where the axes that it merges are neighbours in x.
Value sink_past_reshape(const Node& node) {
  const Value permuted = node.operands[0];
  if (!permuted.as<op::Permute>()) return {};
  const Value source = permuted.node->operands[0];
  const Shape& shape = node.results[0].shape;
  const auto layout = reshaped(*viewed(Layout::dense(source.shape()), permuted.node->op), shape);
  if (!layout) return {};

  // From the innermost axis out. One of length 1 could go anywhere, and follows its neighbour.
  Order stored;
  Dim stride = 1;
  for (size_t round = 0; round < shape.size(); ++round) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 1 || layout->strides[axis] != stride || std::ranges::count(stored, axis)) {
        continue;
      }
      stored.insert(stored.begin(), axis);
      stride = stride * shape[axis];
    }
  }
  Shape stored_shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(stored, axis)) continue;
    if (shape[axis] != 1) return {};
    stored.insert(axis == 0 ? stored.begin() : std::ranges::find(stored, axis - 1) + 1, axis);
  }
  for (const int axis : stored) stored_shape.push_back(shape[axis]);
  return permute(reshape(source, stored_shape), inverse(stored));
}

std::vector<Value> sink(const Node& node, const Uses&) {
  if (node.as<op::Reshape>()) return one_or_none(sink_past_reshape(node));
  if (node.operands.empty()) return {};
  const bool all_operands = node.as<op::Map>() || node.as<op::Concat>();
  std::vector<Value> operands = node.operands;
  const std::span permuted = std::span(operands).first(all_operands ? operands.size() : 1);
  // A cache that grows from an input is also an output, and both have their layout given.
  if (node.as<op::Concat>() && operands[0].as<op::Input>() && operands.size() == 2) return {};
  // So is one of a fixed size, which ends with the rest of that input.
  const Value last = operands.back();
  if (node.as<op::Concat>() && last.as<op::Slice>() && last.node->operands[0].as<op::Input>()) {
    return {};
  }
  const Order* order = common_order(permuted);
  const std::optional<Op> sunk = order ? below_permute(node, *order) : std::nullopt;
  if (!sunk) return {};

  for (Value& operand : permuted) operand = permute(operand, inverse(*order));
  std::vector<Value> results = node.graph->add_all(*sunk, std::move(operands));
  for (Value& result : results) result = permute(result, *order);
  return results;
}

}  // namespace

void sink_permutes(Graph& graph) { rewrite(graph, sink); }

}  // namespace sanderling
