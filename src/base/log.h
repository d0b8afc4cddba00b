#pragma once

#include <functional>
#include <string>

#include "sanderling/options.h"

namespace sanderling {

struct Log {
  LogLevel level = LogLevel::Warning;
  std::function<void(LogLevel, const std::string&)> sink;  // standard error if empty

  bool wants(LogLevel severity) const;
  void write(LogLevel severity, const std::string& message) const;
};

}  // namespace sanderling
