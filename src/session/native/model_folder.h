#pragma once

#include <filesystem>
#include <optional>

#include "base/source.h"

namespace sanderling {

/// Takes snapshots of files in a model's folder, as it cannot name any others. One that came as
/// bytes has none.
FileOpener files_beside(std::optional<std::filesystem::path> model);
/// The same for a folder that the caller names.
FileOpener files_in(std::filesystem::path folder);

}  // namespace sanderling
