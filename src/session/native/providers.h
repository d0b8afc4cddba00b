// Starts the provider that a session asked for.
#pragma once

#include "session/core.h"

namespace sanderling {

/// The one that `choose_provider` picks, or null if that is the CPU.
std::unique_ptr<Provider> start_accelerator(std::span<const ProviderChoice> choices,
                                            const SessionCore& session);

}  // namespace sanderling
