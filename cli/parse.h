// Small pieces of text, from the command line and from file headers.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace sanderling::cli {

template <class Number>
Number parse_number(std::string_view digits, const char* what) {
  Number number{};
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  if (error != std::errc() || end != last) {
    fail(ErrorCode::InvalidArgument, "'{}' is not {}", digits, what);
  }
  return number;
}

inline int64_t parse_size(std::string_view digits) {
  const auto size = parse_number<int64_t>(digits, "a size");
  if (size < 0) fail(ErrorCode::InvalidArgument, "'{}' is not a size", digits);
  return size;
}

/// The pieces between any of the separators, less the empty ones.
inline std::vector<std::string> split(std::string_view list, const char* separators) {
  std::vector<std::string> pieces;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find_first_of(separators, start), list.size());
    if (end > start) pieces.emplace_back(list.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

inline std::vector<int64_t> parse_sizes(std::string_view list, const char* separators) {
  std::vector<int64_t> sizes;
  for (const std::string& piece : split(list, separators)) sizes.push_back(parse_size(piece));
  return sizes;
}

/// NAME=VALUE, split at the last '=', since a name from a model may hold one too.
inline std::pair<std::string, std::string> parse_setting(const std::string& setting) {
  const size_t equals = setting.rfind('=');
  if (equals == setting.npos) {
    fail(ErrorCode::InvalidArgument, "expected NAME=VALUE, but got '{}'", setting);
  }
  return {setting.substr(0, equals), setting.substr(equals + 1)};
}

inline std::string joined(const std::vector<std::string>& pieces, const char* separator = ", ") {
  std::string list;
  for (size_t i = 0; i < pieces.size(); ++i) list += i ? separator + pieces[i] : pieces[i];
  return list;
}

}  // namespace sanderling::cli
