// The linear layers of a model's main graph, however their weights are stored.
#pragma once

#include "training/provenance.h"

namespace sanderling::training {

/// x [..., depth] times constant weights, which gives [..., columns].
struct Layer {
  /// Its place among the graph's nodes. That node's first input is x.
  size_t node = 0;
  /// Its module's if the file tells, such as "layers.0.attn.q_proj". No other layer has the same.
  std::string name;
  /// The initializer that holds the weights, or their codes.
  std::string weights;
  DType dtype = DType::Undefined;
  int64_t depth = 0, columns = 0;
};

/// The layers that the patterns pick, in the graph's order. Without patterns, all that lead to
/// another layer, or if none does, all. Throws if that gives none.
std::vector<Layer> choose_layers(const GraphDef& graph, const Provenance& provenance,
                                 const std::optional<std::vector<std::string>>& patterns);

}  // namespace sanderling::training
