// The providers of a native build.
#pragma once

#include "session/core.h"

namespace sanderling {

/// ONNX Runtime's provider for this system's GPUs, which WebGPU stands in for.
#if defined(_WIN32)
constexpr std::string_view kSystemsProvider = "DmlExecutionProvider";
#elif defined(__APPLE__)
constexpr std::string_view kSystemsProvider = "CoreMLExecutionProvider";
#else
constexpr std::string_view kSystemsProvider;
#endif

/// Makes a choice of that provider one of WebGPU on the same GPU, and says so.
ProviderChoice in_our_terms(ProviderChoice choice, std::string_view systems_own, const Log& log);

/// Starts the session on the first choice that will, or with none on the device that suits it.
/// `moves_from` is as in Demand. `load` gives a new session its model, while a GPU is being opened.
void start_provider(SessionCore& session, std::span<const ProviderChoice> choices,
                    std::optional<size_t> moves_from, const std::function<Task<>()>& load);

}  // namespace sanderling
