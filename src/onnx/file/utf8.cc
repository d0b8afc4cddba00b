#include "onnx/file/utf8.h"

#include <cstdint>

#include "base/fail.h"

namespace sanderling::onnx {
namespace {

// The length of the character that `bytes` starts with, or zero if they are not one.
size_t character_length(std::string_view bytes) {
  const auto at = [&](size_t i) { return static_cast<uint8_t>(bytes[i]); };
  const uint8_t lead = at(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
  if (bytes.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((at(i) & 0xc0) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xe0 && at(1) < 0xa0) || (lead == 0xf0 && at(1) < 0x90);
  const bool surrogate = lead == 0xed && at(1) >= 0xa0;
  const bool past_unicode = lead == 0xf4 && at(1) >= 0x90;
  return overlong || surrogate || past_unicode ? 0 : length;
}

}  // namespace

std::u32string decode_utf8(std::string_view bytes) {
  std::u32string characters;
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    char32_t c = length == 0 ? 0xfffd : static_cast<uint8_t>(bytes[0]);
    if (length > 1) c &= 0x7fU >> length;
    for (size_t i = 1; i < length; ++i) c = c << 6 | (bytes[i] & 0x3f);
    characters += c;
    bytes.remove_prefix(length == 0 ? 1 : length);
  }
  return characters;
}

std::string encode_utf8(std::u32string_view characters) {
  std::string bytes;
  for (const char32_t c : characters) {
    const int following = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    const char32_t marker = following == 0 ? 0 : 0xf80U >> following & 0xf0;
    bytes += static_cast<char>(marker | c >> (6 * following));
    for (int i = following - 1; i >= 0; --i)
      bytes += static_cast<char>(0x80 | (c >> (6 * i) & 0x3f));
  }
  return bytes;
}

std::string as_text(std::string_view bytes) {
  std::string result;
  for (std::string_view rest = bytes; !rest.empty();) {
    const size_t length = character_length(rest);
    if (length == 0) result += text("\\x{:02x}", static_cast<uint8_t>(rest[0]));
    result += rest.substr(0, length);
    rest.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

}  // namespace sanderling::onnx
