// The compiled forms of a model's stages, and the search for one that fits.
#pragma once

#include <list>

#include "runtime/engine.h"
#include "runtime/plan.h"

namespace sanderling {

struct Variant {
  Stage stage;
  std::unique_ptr<Plan> plan;
  /// The stage's writes that need no plan, such as that of a loop's counter.
  std::vector<std::pair<Stage::Write, Value>> literals;
  /// The registers that only the plan's steps on the device read, and only those on the CPU.
  std::vector<int> device_inputs, host_inputs;
  /// The last run that reached it, counted from one.
  uint64_t latest_run = 0;
  /// The first result that its call last computed.
  std::string call_result;
};

class Variants {
 public:
  Variants(const FrontEnd& model, ProviderContext context, EngineOptions options, HostPool& pool);

  /// The stage at `entry` for what the registers hold, with its symbols assigned; compiled if none
  /// fits. A register whose elements steer it is brought to the host. Null if that register is
  /// only a placeholder.
  Task<std::shared_ptr<Variant>> find(int entry, std::vector<Register>& registers);

 private:
  /// For each register, the lengths and elements that have been seen to change.
  using Changes = std::map<int, std::pair<uint32_t, uint64_t>>;
  struct Entry {
    std::list<std::shared_ptr<Variant>> variants;  // the most recently used first
    Changes changing;
  };

  bool fits(const Stage& stage, std::span<const Register> registers, Changes& changing);
  Task<std::shared_ptr<Variant>> add(int entry, std::vector<Register>& registers);
  Task<std::shared_ptr<Variant>> compile_variant(int entry, std::vector<Register>& registers);

  const FrontEnd& model_;
  ProviderContext context_;
  EngineOptions options_;
  HostPool& pool_;
  std::map<int, Entry> entries_;
  std::vector<int64_t> values_;  // of a stage's symbols; kept to spare each search an allocation
};

}  // namespace sanderling
