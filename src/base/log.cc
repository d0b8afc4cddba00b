#include "base/log.h"

#include <array>
#include <cstdio>

namespace sanderling {

void Log::write(LogLevel severity, const std::string& message) const {
  static constexpr std::array kNames = {"verbose", "info", "warning", "error", "fatal"};
  if (!wants(severity)) return;
  if (sink) {
    sink(severity, message);
  } else {
    std::fprintf(stderr, "sanderling %s: %s\n", kNames[static_cast<size_t>(severity)],
                 message.c_str());
  }
}

}  // namespace sanderling
