// What happens to the registers between one stage's plan and the next's. A loop does it in every
// round, so it allocates little: `values` is a vector that the caller keeps for the whole run.
#pragma once

#include "runtime/plan.h"

namespace sanderling {

/// Adds registers if there are too few.
Register& register_at(std::vector<Register>& registers, int index);

/// The stage's moves and writes, given the outputs of its plan. Leaves `values` empty.
void write_registers(const Plan& plan, std::span<Tensor> outputs, std::vector<Register>& registers,
                     std::vector<Register>& values);
/// The stage's releases. If it has a call, `values` gets the arguments.
void take_arguments(const Stage& stage, std::vector<Register>& registers,
                    std::vector<Register>& values);
/// Takes the results from the start of `values`, and leaves that empty.
void give_results(const Call& call, std::vector<Register>& values,
                  std::vector<Register>& registers);

}  // namespace sanderling
