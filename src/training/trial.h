#pragma once

#include "session/runner.h"

namespace sanderling::training {

/// The first stage of a model, traced for made-up inputs. Nothing if none can be found that it
/// takes. Throws if it is unsupported.
Task<std::optional<Stage>> trial_trace(const Runner& model, std::span<const Register> state,
                                       Constants& constants);

}  // namespace sanderling::training
