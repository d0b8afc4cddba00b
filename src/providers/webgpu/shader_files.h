#pragma once

#include <string_view>

namespace sanderling::webgpu {

/// The text of the .wgsl file with this name, given without its folder or extension.
std::string_view shader_file(std::string_view name);

}  // namespace sanderling::webgpu
