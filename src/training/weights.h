// Which of an ordinary model's constants are its weights.
#pragma once

#include <set>

#include "training/checkpoint.h"
#include "training/provenance.h"

namespace sanderling::training {

/// Makes initializers of float Constant nodes, and of Identity nodes that copy a weight which
/// others read too: PyTorch writes those for distinct parameters that happen to be equal. Returns
/// those that were Constant nodes.
std::set<std::string> expose_weights(GraphDef& graph);

struct Candidates {
  GraphDef& graph;
  /// What `expose_weights` gave.
  std::set<std::string> from_nodes;
  const Provenance& provenance;
  Constants& constants;
};

/// PyTorch's newer exporter merges equal parameters outright, such as the scales of all new norms.
/// This gives each module its own again, unless `saved` has them as one. Returns the original of
/// each copy.
Task<std::map<std::string, std::string>> untie(const Candidates& candidates,
                                               const std::map<std::string, Parameter>& saved);

/// The module's parameters where the file says which they are, and otherwise the constants whose
/// role and contents are those of a weight.
Task<std::set<std::string>> default_weights(const Candidates& candidates);

}  // namespace sanderling::training
