// Starts the provider that a session asked for.
#pragma once

#include "session/core.h"

namespace sanderling {

/// Takes the first choice that starts, and returns null if that is the CPU. With no choices it
/// picks by the model and the machine.
std::unique_ptr<Provider> start_accelerator(std::vector<ProviderChoice> choices,
                                            const SessionCore& session);

}  // namespace sanderling
