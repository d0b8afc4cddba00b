// A cache of fixed size is an output that is an input with a part replaced: by a Scatter, or by a
// Concat of what is new with slices of the past. If the caller has the run write to the past's own
// memory, the present is computed there, and only what is new is written.
#pragma once

#include "graph/stage.h"
#include "passes/rewrite.h"
#include "runtime/provider.h"

namespace sanderling {

struct KeptInput {
  int input;
  std::vector<size_t> operands;  // those that are views of it
};

/// The input in which a node replaces a part, if nothing else reads that input.
std::optional<KeptInput> kept_input(const Node& node, const Uses& uses);

struct FixedCache {
  int input;    // the register of the past
  int present;  // a storage
  Provider* writer;
  /// A symbol: 1, or 0 in place. It multiplies the length of each step's view of the past. So the
  /// copies become empty, and a Scatter's first operand does, which tells its kernel that the
  /// result holds those rows already.
  Dim copies;
};

/// Whether the two are the same bytes.
bool share_memory(const Tensor& a, const Tensor& b);

/// Sets Register::is_target.
void mark_targets(std::span<Register> registers, std::span<const Tensor> targets);

/// Sets the caches' symbols, and returns for each the buffer in which it is updated, or null. A
/// past is given up only if it is one of the caller's `targets`, and nothing can read it
/// afterwards.
std::vector<std::shared_ptr<Buffer>> place_fixed_caches(std::span<const FixedCache> caches,
                                                        const Stage& stage,
                                                        std::span<const Register> registers,
                                                        std::span<const Tensor> targets);

}  // namespace sanderling
