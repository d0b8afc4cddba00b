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
  /// A product of bytes is multiplied by a constant for each column, times a scale from the run.
  Value scales, input_scale;
};

/// The two of a Map's arguments, in the order in which the first `suits`. Else nulls.
std::pair<Value, Value> match_either(Value value, Opcode opcode, bool (*suits)(Value)) {
  const std::vector<Value> both = match(value, opcode);
  if (both.empty() || (!suits(both[0]) && !suits(both[1]))) return {};
  return suits(both[0]) ? std::pair(both[0], both[1]) : std::pair(both[1], both[0]);
}

bool is_constant(Value value) { return without_broadcast(value).constant() != nullptr; }

bool is_product_of_bytes(Value value) {
  const std::vector<Value> sums = match(value, Opcode::Cast);
  if (sums.empty() || !sums[0].as<op::QuantMatMul>()) return false;
  const std::vector<Value>& operands = sums[0].node->operands;
  return operands[1].constant() && operands[1].rank() == 2 && is_constant(operands[3]);
}

Sibling match_sibling(Value value, const Uses& uses) {
  if (const Projection projection = match_projection(value, uses); projection.product)
    return {value, projection};
  if (value.dtype() != DType::F32 || value.rank() == 0) return {};
  const auto [bias, unbiased] = match_either(value, Opcode::Add, is_constant);
  const auto [real, factor] =
      match_either(bias ? unbiased : value, Opcode::Mul, is_product_of_bytes);
  if (!real || real.shape() != value.shape() || (bias && uses.of(unbiased) > 1)) return {};
  if (factor.rank() > 0 && factor.size() != factor.dim(-1)) return {};
  const auto [scales, input_scale] =
      match_either(without_reshape(factor), Opcode::Mul, is_constant);
  if (!input_scale || input_scale.size() != 1) return {};
  // With a fixed scale each result is quantised next, which would no longer be an epilogue.
  // Also, only live values have replacements, and `match` makes a new one of an immediate.
  if (input_scale.as<op::Literal>() || is_constant(input_scale)) return {};
  const Value sums = match(real, Opcode::Cast)[0];
  const Sibling sibling{value,
                        {sums.node, bias ? as_channel_vector(bias, value.dim(-1)) : bias},
                        as_channel_vector(scales, value.dim(-1)),
                        without_reshape(input_scale)};
  const bool is_whole = sibling.scales && (!bias || sibling.projection.bias);
  return is_whole && uses.of(real) == 1 && uses.of(sums) == 1 ? sibling : Sibling();
}

/// Whether an operand has a part for each column. The others are the input and its zero point.
bool is_weight(const Node& product, size_t operand) {
  return operand != 0 && (operand != 2 || !product.as<op::QuantMatMul>());
}

bool are_alike(const Sibling& a, const Sibling& b) {
  const Node &one = *a.projection.product, &other = *b.projection.product;
  if (one.op != other.op || a.input_scale != b.input_scale) return false;
  for (size_t i = 0; i < one.operands.size(); ++i) {
    const Value x = one.operands[i], y = other.operands[i];
    if (is_weight(one, i) ? x.dtype() != y.dtype() : x != y) return false;
  }
  return true;
}

/// The projections of the graph, grouped by the value that they read.
std::vector<std::vector<Sibling>> find_siblings(const Graph& graph) {
  const Uses uses(graph);
  std::map<int, Sibling> by_product;
  for (const Node* node : graph.live_nodes()) {
    const Sibling sibling = match_sibling(node->result(), uses);
    const Node* product = sibling.projection.product;
    // Columns come in fours, so that each slice of the merged result can be read as vectors.
    if (product && !product->as<op::Conv>() && known_multiple(node->result().dim(-1), 4)) {
      by_product[product->id] = sibling;
    }
  }
  std::vector<std::vector<Sibling>> groups;
  std::map<std::pair<int, int>, std::pair<size_t, size_t>> open;  // by input: group and bytes
  for (const auto& [id, sibling] : by_product) {
    const Value input = sibling.projection.product->operands[0];
    const size_t bytes = sibling.projection.product->operands[1].constant()->bytes();
    auto [entry, is_new] = open.try_emplace({input.node->id, input.index});
    auto& [group, total] = entry->second;
    if (is_new || total + bytes > kMaxMergedBytes || groups[group].size() == kMaxSiblings ||
        !are_alike(groups[group][0], sibling)) {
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
Value merged(const std::vector<Sibling>& group, const Replaced& replaced) {
  for (auto sibling = group.rbegin(); sibling != group.rend(); ++sibling) {
    absorb_origins(*sibling->projection.product);
  }
  const auto joined = [&](int axis, const std::function<Value(const Sibling&)>& part_of) {
    std::vector<Value> parts(group.size());
    std::ranges::transform(group, parts.begin(), part_of);
    return concat(std::move(parts), axis);
  };
  const Node& first = *group[0].projection.product;
  std::vector<Value> operands = first.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto part_of = [&](const Sibling& one) { return one.projection.product->operands[i]; };
    operands[i] = is_weight(first, i) ? joined(column_axis(first), part_of) : replaced(operands[i]);
  }
  Value product = first.graph->add(first.op, std::move(operands));
  if (const Value input_scale = group[0].input_scale)
    product = cast(product, DType::F32) *
              (reshape(replaced(input_scale), {}) * joined(0, &Sibling::scales));
  if (std::ranges::none_of(group, [](auto& one) { return !!one.projection.bias; })) return product;
  const Value zero = real(*first.graph, product.dtype(), -0.0);
  return product + joined(0, [&](const Sibling& one) {
           return one.projection.bias ? one.projection.bias : broadcast(zero, {one.result.dim(-1)});
         });
}

}  // namespace

void merge_siblings(Graph& graph) {
  const std::vector<std::vector<Sibling>> groups = find_siblings(graph);
  struct Place {
    const std::vector<Sibling>* group;
    Dim start;
  };
  std::map<const Node*, Place> places;
  for (const std::vector<Sibling>& group : groups) {
    Dim start = 0;
    for (const Sibling& sibling : group) {
      places[sibling.result.node] = {&group, start};
      start = start + sibling.result.dim(-1);
    }
  }
  replace(graph, [&](const Node& old, const Replaced& replaced) -> std::vector<Value> {
    const auto found = places.find(&old);
    if (found == places.end()) return {};
    const auto& [group, start] = found->second;
    return {slice(merged(*group, replaced), -1, start, old.result().dim(-1))};
  });
}

}  // namespace sanderling
