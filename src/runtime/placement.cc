#include "runtime/placement.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/build.h"

namespace sanderling {
namespace {

/// Whether it does enough work on each element to be worth moving the elements for.
bool is_heavy(const Node& node) {
  return node.as<op::MatMul>() || node.as<op::QuantMatMul>() || node.as<op::BlockMatMul>() ||
         node.as<op::ExpertMatMul>() || node.as<op::LinearAttention>() || node.as<op::Conv>() ||
         node.as<op::ConvTranspose>() || node.as<op::Attention>() || node.as<op::Recurrent>();
}

/// Whether it is a long chain of steps, each so small that a CPU is through it before a GPU's
/// threads have met at their barriers.
bool is_serial(const Node& node) {
  constexpr int64_t kMostProducts = 8192, kLeastSteps = 512;
  if (!node.as<op::Recurrent>()) return false;
  const Value x = node.operands[0];
  return decide_less_equal(x.dim(1) * product(node.operands[1].shape()), kMostProducts) &&
         decide_less_equal(kLeastSteps, x.dim(0));
}

std::optional<std::string> objection(const Provider& provider, const Node& node) {
  if (is_leaf(node.op) || is_view(node.op)) return std::nullopt;
  if (node.as<op::Concat>() && !provider.takes_graphs()) {
    return objection(provider, copy_node(node.result(), {}));
  }
  if (std::optional<std::string> reason = provider.declines(node)) return reason;
  const int64_t limit = provider.max_tensor_bytes();
  if (limit >= kMaxTensorBytes) return std::nullopt;
  std::vector<TensorType> stored = node.results;
  for (const Value operand : node.operands) stored.push_back(view_of(operand).base.type());
  for (const TensorType& type : stored) {
    const Dim bytes = product(type.shape) * static_cast<int64_t>(size_of(type.dtype));
    if (decide_less(limit, bytes)) {
      return text("{} takes {} bytes, and the device can bind at most {}", describe(type),
                  bytes.value(), limit);
    }
  }
  return std::nullopt;
}

}  // namespace

Node copy_node(Value value, std::vector<const Origin*> origins) {
  return {.graph = &value.graph(),
          .op = op::Map{copy_program(value.dtype()), value.shape()},
          .operands = {value},
          .own_operands = 1,
          .results = {value.type()},
          .origins = std::move(origins)};
}

int Placer::preference(const Node& node) const {
  if (!objection(primary_, node)) return 0;
  return objection(cpu_, node) ? 2 : 1;
}

Placement Placer::place(const Node& node) const {
  const std::optional<std::string> reason = objection(primary_, node);
  if (!reason) return {&primary_};
  if (const std::optional<std::string> last = objection(cpu_, node)) {
    fail(ErrorCode::Unsupported, "{}: no provider can run it: {}", describe_origin(node), *last);
  }
  return {&cpu_, *reason};
}

Placement Placer::place_alone(const Node& node) const {
  for (const bool inward : {true, false}) {
    const TensorType& type = inward ? without_views(node.operands[0]).type() : node.results[0];
    if (const auto reason = primary_.declines_transfer(type, inward)) return {&cpu_, *reason};
  }
  return place(node);
}

std::map<const Node*, Placement> Placer::place_all(const Graph& graph) const {
  std::map<const Node*, Placement> placements;
  const auto is_known_to_host = [&](Value operand) {
    const Node* source = without_views(operand).node;
    return is_leaf(source->op) ? !source->as<op::Input>() : placements.at(source).shape_arithmetic;
  };
  std::vector<const Node*> nodes = graph.live_nodes();
  std::erase_if(nodes, [](const Node* node) { return is_leaf(node->op) || is_view(node->op); });
  for (const Node* node : nodes) {
    const bool tabulates =
        node->as<op::Host>() && std::ranges::all_of(node->operands, is_known_to_host);
    const char* reason = &cpu_ == &primary_ ? "" : "it is shape arithmetic";
    placements[node] = tabulates ? Placement{&cpu_, reason, true} : place(*node);
    if (cpu_fallback_ && &cpu_ != &primary_ && is_serial(*node) && !objection(cpu_, *node)) {
      placements[node] = {&cpu_, "its steps are many, and too small for a GPU"};
    }
  }
  if (primary_.takes_graphs()) keep_transfers_possible(graph, nodes, placements);
  if (cpu_fallback_ && &cpu_ != &primary_) absorb_islands(nodes, placements);
  return placements;
}

/// Moves to the CPU each node that would need a transfer which the first provider declines. That
/// calls for other transfers, so it goes on until none is left.
void Placer::keep_transfers_possible(const Graph& graph, std::span<const Node* const> nodes,
                                     std::map<const Node*, Placement>& placements) const {
  const auto is_on_primary = [&](const Node* node) {
    return placements.contains(node) && placements.at(node).provider == &primary_;
  };
  bool moved = true;
  const auto check = [&](Value value, const Node* reader) {
    value = without_views(value);
    const bool inward = is_on_primary(reader);
    if (value.constant() || inward == is_on_primary(value.node)) return;
    if (const auto reason = primary_.declines_transfer(value.type(), inward)) {
      placements.at(inward ? reader : value.node) = {&cpu_, *reason};
      moved = true;
    }
  };
  while (std::exchange(moved, false)) {
    for (const Value output : graph.outputs) check(output, nullptr);
    for (const Node* node : nodes) {
      for (const Value operand : node->operands) check(operand, node);
    }
  }
}

/// An island is a connected set of nodes on the first provider. One that borders the CPU and holds
/// only light work costs more in transfers than it saves.
void Placer::absorb_islands(std::span<const Node* const> nodes,
                            std::map<const Node*, Placement>& placements) const {
  if (nodes.empty()) return;
  std::vector<int> parent(nodes[0]->graph->node_count());
  std::iota(parent.begin(), parent.end(), 0);
  const auto island_of = [&](const Node* node) {
    int id = node->id;
    while (parent[id] != id) id = parent[id] = parent[parent[id]];
    return id;
  };
  std::vector<const Node*> shore;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands) {
      const Node* source = without_views(operand).node;
      if (is_leaf(source->op) || placements.at(source).shape_arithmetic) continue;
      const Provider* here = placements.at(node).provider;
      if (here != placements.at(source).provider) {
        shore.push_back(here == &primary_ ? node : source);
      } else if (here == &primary_) {
        parent[island_of(node)] = island_of(source);
      }
    }
  }
  std::vector<bool> absorbed(parent.size());
  for (const Node* node : shore) absorbed[island_of(node)] = true;
  for (const Node* node : nodes) {
    if (is_heavy(*node) || objection(cpu_, *node)) absorbed[island_of(node)] = false;
  }
  for (const Node* node : nodes) {
    if (!absorbed[island_of(node)]) continue;
    placements[node] = {&cpu_, "it is light work beside the CPU's, and not worth a transfer"};
  }
}

}  // namespace sanderling
