#include "training/frozen.h"

#include <algorithm>
#include <set>

#include "graph/quantized.h"
#include "passes/passes.h"
#include "passes/projection.h"
#include "training/gradients/backward.h"

namespace sanderling::training {
namespace {

/// More than any form of quantised weights takes.
constexpr int kMaxSteps = 32;
/// As F32, what WebGPU binds by default.
constexpr int64_t kMostWeightsAtOnce = 32 << 20;

/// The bytes of what a constant can be computed from, if those are no more than its own.
std::optional<size_t> source_bytes(const Constant& constant) {
  if (!constant.recipe || constant.result != 0) return std::nullopt;
  const Op& op = *constant.recipe;
  if (!is_view(op) && !std::holds_alternative<op::Map>(op)) return std::nullopt;
  size_t bytes = 0;
  for (const Constant* operand : constant.operands) {
    if (bits_of(operand->dtype) < 8) return std::nullopt;  // each would take a byte
    bytes += source_bytes(*operand).value_or(operand->bytes());
  }
  return bytes <= constant.bytes() ? std::optional(bytes) : std::nullopt;
}

/// Builds the weights of one product again, so that they seem to depend on its input. Then nothing
/// folds or packs them, merges them with another product's, or computes them early.
class Remaker {
 public:
  explicit Remaker(Value input) {
    for (int axis = 0; axis < input.rank(); ++axis) input = slice(input, axis, 0, 1);
    element_ = reshape(input, {});
  }

  Value remade(Value x, int steps = kMaxSteps) {
    const Constant* constant = x.constant();
    if (constant && constant->bytes() <= Constants::kSmallBytes) return x;
    if (constant && !source_bytes(*constant)) return tied(x);
    if (steps == 0 || x.node->results.size() > 1) return x;
    if (const auto known = remade_.find(x.node); known != remade_.end()) return known->second;
    auto [op, operands] = making_of(x);
    for (Value& operand : operands) operand = remade(operand, steps - 1);
    return remade_[x.node] = x.graph().add(*op, std::move(operands));
  }

 private:
  /// `x` itself, as nothing is less than itself. Both sides have x's shape, so that they fuse.
  Value tied(Value x) const {
    const Value element = broadcast(element_, x.shape());
    return select(less(element, element), 0, x);
  }

  Value element_;
  std::map<const Node*, Value> remade_;
};

bool is_product(const Node& node) {
  return node.as<op::MatMul>() || node.as<op::BlockMatMul>() || node.as<op::ExpertMatMul>() ||
         node.as<op::Conv>() || node.as<op::ConvTranspose>();
}

Value in_columns(const Node& node, const Uses& uses) {
  if (node.as<op::Conv>() || match_projection(node.result(), uses).product != &node) return {};
  const Constant& weights = *node.operands[1].constant();
  // A piece of dequantised weights would be kept as floats.
  if (source_bytes(weights).value_or(weights.bytes()) < weights.bytes()) return {};
  const int64_t columns = node.result().dim(-1).value();
  const int64_t most = kMostWeightsAtOnce / std::max<int64_t>(node.operands[0].dim(-1).value(), 1);
  const int64_t width = most / 64 * 64;
  if (columns <= most || width == 0) return {};
  std::vector<Value> pieces;
  for (int64_t first = 0; first < columns; first += width) {
    std::vector<Value> operands = {node.operands[0]};
    for (const Value whole : std::span(node.operands).subspan(1))
      operands.push_back(slice(whole, column_axis(node), first, std::min(width, columns - first)));
    pieces.push_back(node.graph->add(node.op, std::move(operands)));
  }
  return concat(std::move(pieces), -1);
}

}  // namespace

void settle_weights(Graph& graph) {
  recognise_blocks(graph);
  rewrite(graph,
          [](const Node& node, const Uses& uses) { return one_or_none(in_columns(node, uses)); });
}

void hold_weights_once(Graph& graph, std::span<const Value> learners) {
  Tape tape(learners);
  std::set<const Node*> fixed;  // made of constants alone
  const auto is_fixed = [&](Value x) { return fixed.contains(x.node); };
  replace(graph, [&](const Node& node, const Replaced& replaced) -> std::vector<Value> {
    const bool is_open = node.as<op::Input>() || node.as<op::Random>();
    if (!is_open && std::ranges::all_of(node.operands, is_fixed)) fixed.insert(&node);
    if (!is_product(node) || !is_fixed(node.operands[1]) || !tape.varies(node.operands[0]) ||
        !decide_less(0, node.operands[0].size())) {
      return {};
    }
    std::vector<Value> operands;
    Remaker remaker(replaced(node.operands[0]));
    for (const Value operand : node.operands)
      operands.push_back(is_fixed(operand) ? remaker.remade(operand) : replaced(operand));
    return rebuild(node, std::move(operands));
  });
}

}  // namespace sanderling::training
