#pragma once

#include <string>
#include <string_view>

namespace sanderling::onnx {

/// The length of the UTF-8 character that `bytes` starts with, or zero if they are not one.
size_t character_length(std::string_view bytes);
/// Bytes that are not UTF-8 become \xNN, so that a name is safe in JSON and in other languages.
std::string as_text(std::string_view bytes);

}  // namespace sanderling::onnx
