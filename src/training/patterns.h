// Finds weights by what their user calls them.
#pragma once

#include <set>

#include "training/provenance.h"

namespace sanderling::training {

/// No one types a longer name, so it is neither an alias nor a suggestion.
constexpr size_t kLongestName = 256;

/// One of the names by which a user may call something.
struct Alias {
  std::string name;
  const std::string* subject;
  /// Whether a message may offer it.
  bool is_suggested = true;
};

/// The subjects that the patterns pick. Throws, with the nearest names, if a pattern picks none.
/// `kind` says what they are, such as "weight".
std::set<std::string> picked_by(std::span<const std::string> patterns,
                                const std::vector<Alias>& aliases, const char* kind);

/// The weights that the patterns pick. A weight goes by its name, by those of the parameters that
/// it was folded from, and by those of the nodes that read it and of the modules around them.
std::set<std::string> matching(std::span<const std::string> patterns,
                               const std::set<std::string>& weights, const GraphDef& graph,
                               const Provenance& provenance);

}  // namespace sanderling::training
