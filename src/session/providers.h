// Starts the providers that a session asked for.
#pragma once

#include "runtime/provider.h"

namespace sanderling {

struct Providers {
  std::unique_ptr<Provider> cpu;
  std::unique_ptr<Provider> accelerator;  // null if the CPU is the first choice

  Provider& primary() const { return accelerator ? *accelerator : *cpu; }
};

/// Takes the first choice that starts. With no choices it picks by the model and the machine.
Task<Providers> start_providers(std::vector<ProviderChoice> choices, const ModelInfo& model,
                                bool cpu_fallback, const ProviderContext& context);

}  // namespace sanderling
