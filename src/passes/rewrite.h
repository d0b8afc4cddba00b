// What every pass is built on.
#pragma once

#include <map>

#include "graph/build.h"

namespace sanderling {

/// The node's results for other operands of the same types.
std::vector<Value> rebuild(const Node& node, std::vector<Value> operands);

/// How many operands of live nodes, and outputs, each value is.
class Uses {
 public:
  explicit Uses(const Graph& graph);
  int of(Value value) const;
  void add(Value value, int count) { counts_[{value.node->id, value.index}] += count; }

 private:
  std::map<std::pair<int, int>, int> counts_;
};

/// What now stands for a value of the graph as it was before the pass.
using Replaced = std::function<Value(Value)>;
/// For a pass that has studied the graph beforehand: asks for values to stand for each live node,
/// operands first. A node that gets none is rebuilt on its operands' replacements.
void replace(Graph& graph,
             const std::function<std::vector<Value>(const Node& old, const Replaced&)>& choose);

/// Values to stand for the node's results, or none to keep it. Its operands are already rewritten.
using Rule = std::function<std::vector<Value>(const Node& node, const Uses& uses)>;
/// Applies the rule once to each live node, operands first.
void rewrite(Graph& graph, const Rule& rule);

/// For a rule that replaces one value, where null means no change.
inline std::vector<Value> one_or_none(Value value) {
  return value ? std::vector{value} : std::vector<Value>{};
}

/// Credits the nodes that are built next to `absorbed`'s origins too, ahead of the others.
void absorb_origins(const Node& absorbed);

/// If `value` is a Map of just that opcode, its arguments, each without its Broadcast. Else none.
std::vector<Value> match(Value value, Opcode opcode);

/// If `value` is Mul or Add of something and a plain number, those two. A Div counts as a Mul.
struct WithNumber {
  Value value;
  double number = 0;
};
WithNumber match_number(Value value, Opcode opcode);

/// Whether a factor can move to another place in a product, and leave all that it meets on the way
/// well within range.
bool is_moderate(double factor);

}  // namespace sanderling
