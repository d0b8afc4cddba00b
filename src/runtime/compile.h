#pragma once

#include "runtime/engine.h"
#include "runtime/schedule.h"

namespace sanderling {

/// Runs the passes on a graph, places it and schedules it.
Task<Schedule> compile(Graph& graph, const EngineOptions& options);

/// Throws the error for CPU work, as in "node 'a' (Det): its reason", when fallback is off.
[[noreturn]] void refuse_fallback(std::span<const std::string> work);

}  // namespace sanderling
