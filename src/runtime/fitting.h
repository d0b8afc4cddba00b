// Whether a stage that was traced for some registers serves for others.
#pragma once

#include "graph/stage.h"

namespace sanderling {

/// Whether the registers have the kinds, types and ranks that the stage was traced for.
bool has_forms(const Stage& stage, std::span<const Register> registers);

/// A register whose elements steer the stage, and which the host cannot read as it is.
std::optional<int> out_of_reach(const Stage& stage, std::span<const Register> registers);

/// Tries the variants of one stage, and remembers what they took as fixed and has since changed.
class Fitter {
 public:
  /// For registers that have the stage's forms, with none out of reach. If they fit, the stage's
  /// symbols have their values.
  bool fits(const Stage& stage, std::span<const Register> registers);
  /// Has the next trace give a symbol to each length and element that has changed.
  void loosen(std::span<Register> registers) const;

 private:
  struct Changes {
    uint32_t axes = 0;
    uint64_t elements = 0;
  };
  std::map<int, Changes> changes_;  // by register
  std::vector<int64_t> values_;     // of a stage's symbols; kept to spare each try an allocation
};

}  // namespace sanderling
