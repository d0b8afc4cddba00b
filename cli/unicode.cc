#include "unicode.h"

#include <bit>

namespace sanderling::cli {
namespace {

bool is_character(char32_t code) { return code < 0xd800 || (code >= 0xe000 && code < 0x110000); }

int continuation_bytes(char32_t code) {
  if (code < 0x80) return 0;
  if (code < 0x800) return 1;
  return code < 0x10000 ? 2 : 3;
}

}  // namespace

char32_t take_code_point(std::string_view& utf8) {
  const auto lead = static_cast<unsigned char>(utf8.front());
  utf8.remove_prefix(1);
  if (lead < 0x80) return lead;
  const int more = std::countl_one(lead) - 1;
  if (more < 1 || more > 3 || utf8.size() < static_cast<size_t>(more)) return kNotUtf8;
  char32_t code = lead & (0x3f >> more);
  for (const char byte : utf8.substr(0, more)) {
    if ((byte & 0xc0) != 0x80) return kNotUtf8;
    code = code << 6 | (byte & 0x3f);
  }
  if (!is_character(code) || continuation_bytes(code) != more) return kNotUtf8;
  utf8.remove_prefix(more);
  return code;
}

std::u32string to_utf32(std::string_view utf8) {
  std::u32string codes;
  while (!utf8.empty()) codes += take_code_point(utf8);
  return codes;
}

void append_utf8(std::string& utf8, char32_t code) {
  static constexpr unsigned kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  if (!is_character(code)) code = kNotUtf8;
  const int more = continuation_bytes(code);
  utf8 += static_cast<char>(kLeads[more] | code >> (6 * more));
  for (int i = more - 1; i >= 0; --i) utf8 += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

}  // namespace sanderling::cli
