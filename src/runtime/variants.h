// The compiled forms of a model's stages, and the search for one that fits.
#pragma once

#include <list>

#include "runtime/engine.h"
#include "runtime/plan.h"

namespace sanderling {

struct Variant {
  Stage stage;
  std::unique_ptr<Plan> plan;
};

class Variants {
 public:
  Variants(const FrontEnd& model, ProviderContext context, EngineOptions options, HostPool& pool);

  /// The stage at `entry` for what the registers hold, with its symbols assigned; compiled if none
  /// fits. A register whose elements steer it is brought to the host. Null if that register is
  /// only a placeholder.
  Task<std::shared_ptr<Variant>> find(int entry, std::vector<Register>& registers);

 private:
  struct Entry {
    std::list<std::shared_ptr<Variant>> variants;  // the most recently used first
    /// For each register, the lengths and elements that have been seen to change.
    std::map<int, std::pair<uint32_t, uint64_t>> changing;
  };

  Task<std::shared_ptr<Variant>> compile_variant(int entry, std::vector<Register>& registers);

  const FrontEnd& model_;
  ProviderContext context_;
  EngineOptions options_;
  HostPool& pool_;
  std::map<int, Entry> entries_;
};

}  // namespace sanderling
