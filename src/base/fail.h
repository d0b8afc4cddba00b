#pragma once

#include <fmt/base.h>

#include <string>

#include "sanderling/error.h"

namespace sanderling {

std::string vtext(fmt::string_view format, fmt::format_args args);

/// fmt::format, without the cost of including all of fmt.
template <class... Args>
std::string text(fmt::format_string<Args...> format, Args&&... args) {
  return vtext(format.str, fmt::make_format_args(args...));
}

[[noreturn]] void vfail(ErrorCode code, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  vfail(code, format.str, fmt::make_format_args(args...));
}

}  // namespace sanderling
