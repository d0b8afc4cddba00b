#include <algorithm>
#include <ranges>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// Longer programs gain nothing more, and take long to compile.
constexpr size_t kMaxMaps = 48;

/// Nodes that become one step. Only the last Map's result is read from outside.
struct Group {
  std::vector<const Node*> maps;  // each after those that it reads
  const Node* head = nullptr;     // the op whose epilogue they are
};

/// The node that a group becomes, outside the graph as yet.
Node fused(const Group& group) {
  Node node = group.head ? *group.head : *group.maps.back();
  if (!group.head) node.operands.clear();
  Program program;
  std::vector<std::pair<Value, int>> computed;
  int inputs = 0;
  const auto add_input = [&](Value value) {
    computed.emplace_back(value, program.size());
    program.push_back({Opcode::Input, value.dtype(), {}, inputs++});
  };
  if (group.head) add_input(group.head->result());

  for (const Node* map : group.maps) {
    std::vector<int> arguments;
    for (const Value operand : map->operands) {
      auto known = std::ranges::find(computed, operand, &std::pair<Value, int>::first);
      if (known == computed.end()) {
        node.operands.push_back(operand);
        add_input(operand);
        known = computed.end() - 1;
      }
      arguments.push_back(known->second);
    }
    computed.emplace_back(map->result(), append(program, map->as<op::Map>()->program, arguments));
  }
  program.resize(computed.back().second + 1);

  node.results = group.maps.back()->results;
  if (group.head) {
    node.epilogue = std::move(program);
  } else {
    std::get<op::Map>(node.op).program = std::move(program);
    node.own_operands = static_cast<int>(node.operands.size());
  }
  return node;
}

bool can_have_epilogue(const Node& node) {
  return node.as<op::MatMul>() || node.as<op::QuantMatMul>() || node.as<op::BlockMatMul>() ||
         node.as<op::ExpertMatMul>() || node.as<op::Conv>() || node.as<op::ConvTranspose>() ||
         node.as<op::Norm>() || node.as<op::Reduce>() || node.as<op::Pool>();
}

/// The group's one Map that reads `node`, if all else that it reads is constant.
const Node* own_reader(const Node& node, const Group& group) {
  const auto reads_node = [&](const Node* map) {
    return std::ranges::count(map->operands, node.result()) > 0;
  };
  if (std::ranges::count_if(group.maps, reads_node) != 1) return nullptr;
  const Node* reader = *std::ranges::find_if(group.maps, reads_node);
  const bool is_own = std::ranges::all_of(reader->operands, [&](Value operand) {
    return operand == node.result() || without_broadcast(operand).constant();
  });
  return is_own ? reader : nullptr;
}

/// Where two convolutions meet, each adds its own bias, and goes on to its narrowest type.
Group own_ending(const Node& node, const Group& group) {
  Group own{{}, &node};
  for (const Node* map = own_reader(node, group); map && map != group.maps.back();
       map = own_reader(*map, group)) {
    own.maps.push_back(map);
  }
  const auto narrowest = std::ranges::min_element(
      own.maps, {}, [](const Node* map) { return size_of(map->result().dtype()); });
  if (narrowest != own.maps.end()) own.maps.erase(narrowest + 1, own.maps.end());
  return own;
}

/// From the outputs back: a node joins a group if nothing outside the group reads it. Returns the
/// groups by their last Map.
std::map<const Node*, Group> find_groups(const Graph& graph, const Preference& preference) {
  std::map<const Node*, Group> groups;
  std::map<const Node*, Group*> only_reader;  // null if there are several, or it is no group
  for (const Value output : graph.outputs) only_reader[output.node] = nullptr;
  const auto keeps_provider = [&](const Group& group, const Node& newcomer) {
    const int provider = preference(*group.maps.back());
    return preference(newcomer) == provider && preference(fused(group)) == provider;
  };

  const std::vector<const Node*> nodes = graph.live_nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    Group* group = nullptr;
    if (node->as<op::Map>()) {
      group = only_reader[node];
      if (group) group->maps.insert(group->maps.begin(), node);
      if (group && (group->maps.size() > kMaxMaps || !keeps_provider(*group, *node))) {
        group->maps.erase(group->maps.begin());
        group = nullptr;
      }
      if (!group) group = &(groups[node] = {{node}});
    }
    for (const Value operand : node->operands) {
      const auto [reader, is_first] = only_reader.try_emplace(operand.node, group);
      if (reader->second != group) reader->second = nullptr;
    }
  }
  for (const Node* node : std::views::reverse(nodes)) {
    Group* group = only_reader[node];
    if (!group || !can_have_epilogue(*node)) continue;
    if (!group->head) {
      group->head = node;
      if (!keeps_provider(*group, *node)) group->head = nullptr;
    } else if (const Group own = own_ending(*node, *group);
               !own.maps.empty() && keeps_provider(own, *node)) {
      for (const Node* map : own.maps) std::erase(group->maps, map);
      groups[own.maps.back()] = own;
    }
  }
  return groups;
}

}  // namespace

void fuse(Graph& graph, const Preference& preference) {
  const std::map<const Node*, Group> groups = find_groups(graph, preference);
  replace(graph, [&](const Node& old, const Replaced& replaced) -> std::vector<Value> {
    const auto found = groups.find(&old);
    if (found == groups.end()) return {};
    const Group& group = found->second;
    for (const Node* map : std::views::reverse(group.maps)) absorb_origins(*map);
    if (group.head) absorb_origins(*group.head);
    Node node = fused(group);
    for (Value& operand : node.operands) operand = replaced(operand);
    return {group.head ? graph.add_fused(node, node.operands, node.epilogue)
                       : graph.add(node.op, node.operands)};
  });
}

}  // namespace sanderling
