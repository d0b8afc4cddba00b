#pragma once

#include <filesystem>

#include "base/source.h"

namespace sanderling {

/// Opens a file in a model's folder. A model cannot name any other.
std::shared_ptr<const Source> open_beside(const std::filesystem::path& model,
                                          const std::string& location);

}  // namespace sanderling
