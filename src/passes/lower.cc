#include <algorithm>
#include <set>
#include <utility>

#include "graph/build.h"
#include "graph/decompose.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/widen.h"

namespace sanderling {
namespace {

/// The worst provider that the nodes between `node`'s operands and `values` would need.
int worst_preference(std::vector<Value> values, const Node& node, const Preference& preference) {
  int worst = 0;
  std::set<const Node*> seen;
  for (const Value operand : node.operands) seen.insert(without_views(operand).node);
  while (!values.empty()) {
    const Node* next = values.back().node;
    values.pop_back();
    if (!seen.insert(next).second) continue;
    int best = preference(*next);
    if (const std::vector parts = best > 0 ? decompose(*next) : std::vector<Value>();
        !parts.empty()) {
      best = std::min(best, worst_preference(parts, *next, preference));
    }
    worst = std::max(worst, best);
    values.insert(values.end(), next->operands.begin(), next->operands.end());
  }
  return worst;
}

}  // namespace

void lower(Graph& graph, const Preference& preference) {
  bool changed = true;
  const Rule rule = [&](const Node& node, const Uses&) {
    std::vector<Value> best;
    int to_beat = preference(node);
    const auto consider = [&](std::vector<Value> values) {
      const int worst = values.empty() ? to_beat : worst_preference(values, node, preference);
      if (worst >= to_beat) return;
      to_beat = worst;
      best = std::move(values);
    };
    if (to_beat > 0 && !node.as<op::Map>()) {
      consider(narrowed(widened(node, [](Value x) { return cast(x, DType::F32); }), node));
    }
    if (to_beat > 0) consider(decompose(node));
    changed = changed || !best.empty();
    return best;
  };
  // A decomposition may hold a composite itself.
  while (std::exchange(changed, false)) rewrite(graph, rule);
}

}  // namespace sanderling
