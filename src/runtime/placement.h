// Decides which provider runs each node.
#pragma once

#include <map>

#include "runtime/provider.h"

namespace sanderling {

struct Placement {
  Provider* provider = nullptr;
  /// Why it is not on the first provider.
  std::string reason;
  /// It computes from shapes and constants alone, so that on the CPU it is not fallback.
  bool shape_arithmetic = false;
};

/// A node that copies `value` densely. It is in no graph, so it cannot fold away.
Node copy_node(Value value, std::vector<const Origin*> origins);

class Placer {
 public:
  Placer(Provider& primary, Provider& cpu, bool cpu_fallback)
      : primary_(primary), cpu_(cpu), cpu_fallback_(cpu_fallback) {}

  /// 0 if the first provider takes the node, 1 if the CPU does, and 2 if neither does.
  int preference(const Node& node) const;
  /// Throws if no provider takes it.
  Placement place(const Node& node) const;
  /// For a copy that reads a leaf or writes an output, and so has no neighbours.
  Placement place_alone(const Node& node) const;
  /// For each node that is neither a leaf nor a view.
  std::map<const Node*, Placement> place_all(const Graph& graph) const;

 private:
  void keep_transfers_possible(const Graph& graph, std::span<const Node* const> nodes,
                               std::map<const Node*, Placement>& placements) const;
  void absorb_islands(std::span<const Node* const> nodes,
                      std::map<const Node*, Placement>& placements) const;

  Provider& primary_;
  Provider& cpu_;
  bool cpu_fallback_;
};

}  // namespace sanderling
