#include "base/log.h"

#include <array>
#include <cstdio>

#include "base/fail.h"
#include "sanderling/process.h"

namespace sanderling {
namespace {

constexpr int kEachItsOwn = -1;
std::atomic<int> common_level = kEachItsOwn;

}  // namespace

void set_log_level(std::optional<LogLevel> level) {
  common_level = level ? static_cast<int>(*level) : kEachItsOwn;
}

bool Log::wants(LogLevel severity) const {
  const int common = common_level;
  return severity >= (common == kEachItsOwn ? level : static_cast<LogLevel>(common));
}

void Log::write(LogLevel severity, const std::string& message) const {
  static constexpr std::array kNames = {"verbose", "info", "warning", "error", "fatal"};
  if (!wants(severity)) return;
  if (sink) {
    sink(severity, message);
  } else {
    const char* name = kNames[static_cast<size_t>(severity)];
    std::fputs(text("sanderling {}: {}\n", name, message).c_str(), stderr);
  }
}

}  // namespace sanderling
