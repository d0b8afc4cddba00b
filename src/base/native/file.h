#pragma once

#include <filesystem>

#include "base/source.h"

namespace sanderling {

/// Maps the file. A range's pages leave the process when its Bytes are released.
std::shared_ptr<const Source> open_file(const std::filesystem::path& path);

}  // namespace sanderling
