// Turns a graph into steps on storages: views become strides, a Concat becomes writes into parts of
// one storage, and the steps are grouped into as few regions as their providers allow.
#pragma once

#include "runtime/caches.h"
#include "runtime/fixed_caches.h"
#include "runtime/placement.h"

namespace sanderling {

struct Schedule {
  struct Stored {
    TensorType type;
    /// Who writes it, or null if `leaf`, an Input or a Literal, gives it.
    Provider* writer = nullptr;
    const Node* leaf = nullptr;
  };
  struct Part {
    Provider* provider = nullptr;
    Region region;
    std::vector<int> storages;          // for each of the region's, its number in the schedule
    std::vector<Placement> placements;  // for each step
  };

  std::vector<Stored> storages;
  std::vector<Part> parts;
  /// For each output of the graph, a constant, a cache or the whole of a storage.
  std::vector<Operand> outputs;
  std::vector<CacheGroup> cache_groups;
  std::vector<FixedCache> fixed_caches;
  std::deque<Node> copies;  // the nodes of the steps that the graph does not have
};

Schedule make_schedule(Graph& graph, const Placer& placer);

}  // namespace sanderling
