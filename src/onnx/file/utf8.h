#pragma once

#include <string>
#include <string_view>

namespace sanderling::onnx {

/// A byte that is not UTF-8 becomes U+FFFD.
std::u32string decode_utf8(std::string_view bytes);
std::string encode_utf8(std::u32string_view characters);
/// Bytes that are not UTF-8 become \xNN, so that a name is safe in JSON and in other languages.
std::string as_text(std::string_view bytes);

}  // namespace sanderling::onnx
