// Runs the work between two stages, and reports it as the CPU's.
#pragma once

#include "runtime/bound_plan.h"

namespace sanderling {

/// "node 'boxes' (NonMaxSuppression)"
std::string describe_origin(const Call& call);

/// Errors of both name the node.
void rearrange(const Call& call, std::vector<Register>& values);
/// The arguments are on the CPU. Adds to the run's profile.
std::vector<AnyValue> compute(const Call& call, std::span<AnyValue> arguments, RunState& state);

/// "int64[12, 3]"
std::string describe_result(const AnyValue& result);
/// `is_fallback` if the session's first provider is not the CPU.
StepInfo describe_step(const Call& call, int stage, std::string result, bool is_fallback);

}  // namespace sanderling
