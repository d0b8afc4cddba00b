#pragma once

#include <string>
#include <string_view>

namespace sanderling::cli {

/// Unicode's replacement character.
inline constexpr char32_t kNotUtf8 = 0xfffd;

/// Removes the first character from text that is not empty; or, giving kNotUtf8, one bad byte.
char32_t take_code_point(std::string_view& utf8);
std::u32string to_utf32(std::string_view utf8);
void append_utf8(std::string& utf8, char32_t code);

}  // namespace sanderling::cli
