#pragma once

#include <atomic>
#include <map>
#include <vector>

#include "ort/slots.h"

struct OrtLogger {
  OrtLoggingLevel level = ORT_LOGGING_LEVEL_WARNING;
  std::string id;
  /// Null for standard error.
  OrtLoggingFunction sink = nullptr;
  void* sink_state = nullptr;

  void write(OrtLoggingLevel severity, const char* message, const char* place = "") const;
};

struct OrtThreadingOptions {
  int threads = 0;
  bool flushes_denormals = false;
};

/// A process has one at a time, which the first to create it sets up.
struct OrtEnv {
  OrtLogger logger() const;

  std::atomic<OrtLoggingLevel> level;
  const OrtLogger first_logger;
  /// For sessions that have no threads of their own.
  const OrtThreadingOptions threading;
};

namespace sanderling::ort {

using Settings = std::map<std::string, std::string>;

Settings settings_of(const char* const* keys, const char* const* values, size_t count);
OrtLoggingLevel checked_level(int level);

}  // namespace sanderling::ort

/// Settings, with the arrays that C reads them from.
struct OrtKeyValuePairs {
  explicit OrtKeyValuePairs(sanderling::ort::Settings given = {});
  OrtKeyValuePairs(const OrtKeyValuePairs&) = delete;

  void list_entries();

  sanderling::ort::Settings entries;
  std::vector<const char*> keys, values;
};
