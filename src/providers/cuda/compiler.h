#pragma once

#include <span>
#include <vector>

#include "providers/cuda/api.h"

namespace sanderling::cuda {

/// The machine code for one kernel's text. Needs no GPU. `architecture` is 90 for sm_90.
std::string compile(const std::string& code, int architecture);
/// The same, from the cache if an earlier process left it there.
std::string compile_once(const std::string& code, int architecture);

/// Compiles these side by side, and loads them into the current context.
std::vector<Owned> load_functions(std::span<const std::string* const> codes, int architecture);

}  // namespace sanderling::cuda
