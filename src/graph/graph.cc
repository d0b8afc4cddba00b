#include "graph/graph.h"

#include <algorithm>
#include <unordered_map>

#include "base/buffer.h"
#include "graph/build.h"
#include "graph/fold.h"

namespace sanderling {
namespace {

size_t hash_of(const Node& node) {
  size_t hash = node.op.index();
  const auto mix = [&](size_t part) { hash = hash * 1000003 + part; };
  for (const Value operand : node.operands) mix(operand.node->id * size_t{4} + operand.index);
  Op op = node.op;
  for_each_dim(op, [&](Dim& dim) { mix(dim.value()); });
  if (const auto* leaf = node.as<op::Const>()) mix(reinterpret_cast<uintptr_t>(leaf->constant));
  if (const auto* leaf = node.as<op::Input>()) mix(leaf->index);
  return hash;
}

}  // namespace

Dim Value::dim(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }

const Constant* Value::constant() const {
  const auto* leaf = as<op::Const>();
  return leaf ? leaf->constant : nullptr;
}

std::string describe_op(const Node& node) {
  constexpr size_t kLongest = 60;
  const auto* map = node.as<op::Map>();
  std::string name = map ? "" : name_of(node.op);
  for (const Instruction& instruction : map ? map->program : node.epilogue) {
    if (arity_of(instruction.opcode) == 0) continue;
    if (name.size() > kLongest) return name + "+...";
    name += text("{}{}", name.empty() ? "" : "+", name_of(instruction.opcode));
  }
  if (name.empty()) return node.operands.empty() ? "Fill" : "Copy";
  return name;
}

std::string describe_origin(const Node& node) {
  if (node.origins.empty()) return describe_op(node);
  return text("node '{}' ({})", node.origins[0]->name, node.origins[0]->op_type);
}

struct Graph::Index {
  std::unordered_multimap<size_t, const Node*> by_hash;
};

Graph::Graph(Constants& constants) : constants(constants), index_(std::make_unique<Index>()) {}
Graph::~Graph() = default;

std::vector<TensorType> Graph::results_of(const Op& op, std::span<const Value> operands) const {
  std::vector<TensorType> types;
  for (const Value operand : operands) {
    if (!operand) fail(ErrorCode::InvalidModel, "{} lacks an operand", name_of(op));
    types.push_back(operand.type());
  }
  const auto* leaf = std::get_if<op::Const>(&op);
  const std::vector<TensorType> results =
      leaf ? std::vector<TensorType>{{leaf->constant->dtype, to_shape(leaf->constant->shape)}}
           : infer(op, types);
  for (const TensorType& result : results) {
    if (result.shape.size() > kMaxRank) {
      fail(ErrorCode::Unsupported, "a tensor has {} axes, and the limit is {}", result.shape.size(),
           int{kMaxRank});
    }
    byte_count(result.dtype, values_of(result.shape));
  }
  return results;
}

std::vector<Value> Graph::add_all(Op op, std::vector<Value> operands) {
  std::vector<TensorType> results = results_of(op, operands);
  if (!is_leaf(op)) {
    std::vector<Value> folded = fold(*this, op, operands, results);
    if (!folded.empty()) return folded;
  }
  const int count = static_cast<int>(operands.size());
  const Node& node = intern({.op = std::move(op),
                             .operands = std::move(operands),
                             .own_operands = count,
                             .results = std::move(results)});
  std::vector<Value> values(node.results.size());
  for (int i = 0; i < std::ssize(values); ++i) values[i] = node.result(i);
  return values;
}

Value Graph::add_fused(const Node& node, std::vector<Value> operands, Program epilogue) {
  std::vector<TensorType> results =
      results_of(node.op, std::span(operands).first(node.own_operands));
  results[0].dtype = epilogue.back().type;
  return intern({.op = node.op,
                 .operands = std::move(operands),
                 .own_operands = node.own_operands,
                 .epilogue = std::move(epilogue),
                 .results = std::move(results)})
      .result();
}

const Node& Graph::intern(Node node) {
  const size_t hash = hash_of(node);
  for (auto [known, end] = index_->by_hash.equal_range(hash); known != end; ++known) {
    const Node& old = *known->second;
    if (old.operands == node.operands && old.op == node.op && old.epilogue == node.epilogue &&
        (!node.as<op::Random>() || old.origins == origins)) {
      return old;
    }
  }
  node.graph = this;
  node.id = static_cast<int>(nodes_.size());
  node.origins = origins;
  const Node& added = nodes_.emplace_back(std::move(node));
  index_->by_hash.emplace(hash, &added);
  return added;
}

std::vector<const Node*> Graph::live_nodes() const {
  // Depth first, so that a value is computed close to its use and lives briefly. The operand that
  // was built last goes first: it tends to be the deep one, which the others should not outwait.
  std::vector<const Node*> order;
  std::vector<bool> seen(nodes_.size());
  std::vector<std::pair<const Node*, bool>> stack;
  const auto push_all = [&](const std::vector<Value>& values) {
    const size_t start = stack.size();
    for (const Value value : values) stack.emplace_back(value.node, false);
    std::ranges::sort(std::span(stack).subspan(start), {},
                      [](const auto& entry) { return entry.first->id; });
  };
  push_all(outputs);
  while (!stack.empty()) {
    const auto [node, operands_done] = stack.back();
    stack.pop_back();
    if (operands_done) {
      order.push_back(node);
    } else if (!seen[node->id]) {
      seen[node->id] = true;
      stack.emplace_back(node, true);
      push_all(node->operands);
    }
  }
  return order;
}

}  // namespace sanderling
