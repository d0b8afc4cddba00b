#include <algorithm>

#include "passes/passes.h"
#include "passes/projection.h"

namespace sanderling {
namespace {

/// Larger weights keep a device busy by themselves, and joining them costs memory as they load.
constexpr size_t kMaxMergedBytes = size_t{64} << 20;
/// Merging takes time for each pair in a group.
constexpr size_t kMaxSiblings = 16;

struct Sibling {
  Value result;  // with its bias, if it has one
  Projection projection;
};

bool are_alike(const Projection& a, const Projection& b) {
  return a.product->op == b.product->op &&
         std::ranges::equal(a.weights(), b.weights(), {}, &Value::dtype, &Value::dtype);
}

/// The projections of the graph, grouped by the value that they read.
std::vector<std::vector<Sibling>> find_siblings(const Graph& graph) {
  const Uses uses(graph);
  std::map<int, Sibling> by_product;
  for (const Node* node : graph.live_nodes()) {
    const Projection projection = match_projection(node->result(), uses);
    // Columns come in fours, so that each slice of the merged result can be read as vectors.
    if (projection.product && !projection.product->as<op::Conv>() &&
        known_multiple(node->result().dim(-1), 4)) {
      by_product[projection.product->id] = {node->result(), projection};
    }
  }
  std::vector<std::vector<Sibling>> groups;
  std::map<std::pair<int, int>, std::pair<size_t, size_t>> open;  // by input: group and bytes
  for (const auto& [id, sibling] : by_product) {
    const Value input = sibling.projection.product->operands[0];
    const size_t bytes = sibling.projection.weights()[0].constant()->bytes();
    auto [entry, is_new] = open.try_emplace({input.node->id, input.index});
    auto& [group, total] = entry->second;
    if (is_new || total + bytes > kMaxMergedBytes || groups[group].size() == kMaxSiblings ||
        !are_alike(groups[group][0].projection, sibling.projection)) {
      entry->second = {groups.size(), 0};
      groups.emplace_back();
    }
    groups[group].push_back(sibling);
    total += bytes;
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  return groups;
}

/// The group's results side by side. The graph merges the repeated calls into one node.
Value merged(const std::vector<Sibling>& group, Value input) {
  std::vector<Value> biases;
  for (auto sibling = group.rbegin(); sibling != group.rend(); ++sibling) {
    absorb_origins(*sibling->projection.product);
  }
  for (const auto& [result, projection] : group) {
    const Value zero = real(input.graph(), input.dtype(), -0.0);
    biases.push_back(projection.bias ? projection.bias : broadcast(zero, {result.dim(-1)}));
  }
  const Node& first = *group[0].projection.product;
  std::vector<Value> operands = {input};
  while (operands.size() < first.operands.size()) {
    std::vector<Value> parts;
    parts.reserve(group.size());
    for (const Sibling& one : group)
      parts.push_back(one.projection.product->operands[operands.size()]);
    operands.push_back(concat(std::move(parts), column_axis(first)));
  }
  const Value product = input.graph().add(first.op, std::move(operands));
  const bool biased = std::ranges::any_of(group, [](auto& one) { return !!one.projection.bias; });
  return biased ? product + concat(biases, 0) : product;
}

}  // namespace

void merge_siblings(Graph& graph) {
  const std::vector<std::vector<Sibling>> groups = find_siblings(graph);
  struct Place {
    const std::vector<Sibling>* group;
    Value input;
    Dim start;
  };
  std::map<const Node*, Place> places;
  for (const std::vector<Sibling>& group : groups) {
    Dim start = 0;
    for (const auto& [result, projection] : group) {
      places[result.node] = {&group, projection.product->operands[0], start};
      start = start + result.dim(-1);
    }
  }
  replace(graph, [&](const Node& old, const Replaced& replaced) -> std::vector<Value> {
    const auto found = places.find(&old);
    if (found == places.end()) return {};
    const auto& [group, input, start] = found->second;
    return {slice(merged(*group, replaced(input)), -1, start, old.result().dim(-1))};
  });
}

}  // namespace sanderling
