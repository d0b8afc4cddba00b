// A page cannot draw or answer while we compute on its thread, so long work comes in pieces.
#pragma once

#include <cstdint>

#include "base/task.h"

namespace sanderling {

/// To await between the pieces. In a page it lets other tasks run, if they have waited long.
Task<> breathe();

/// How much to copy between two breaths.
#ifdef __wasm__
constexpr uint64_t kBytesInOneBreath = 4 << 20;
#else
constexpr uint64_t kBytesInOneBreath = INT64_MAX;
#endif

}  // namespace sanderling
