#include "providers/webgpu/shader_files.h"

#include "base/fail.h"

namespace sanderling::webgpu {

std::string_view shader_file(std::string_view name) {
  static constexpr std::string_view kFiles[][2] = {
#include "shader_files.inc"
  };
  for (const auto& [file, source] : kFiles) {
    if (file == name) return source;
  }
  fail(ErrorCode::Internal, "there is no shader file '{}'", name);
}

}  // namespace sanderling::webgpu
