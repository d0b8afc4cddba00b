#include "ort/environment.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "ort/tables.h"

void OrtLogger::write(OrtLoggingLevel severity, const char* message, const char* place) const {
  if (severity < level) return;
  if (sink) return sink(sink_state, severity, "sanderling", id.c_str(), place, message);
  constexpr const char* kNames[] = {"verbose", "info", "warning", "error", "fatal"};
  std::fprintf(stderr, "sanderling %s: %s\n", kNames[severity], message);
}

OrtLogger OrtEnv::logger() const {
  OrtLogger now = first_logger;
  now.level = level;
  return now;
}

OrtKeyValuePairs::OrtKeyValuePairs(sanderling::ort::Settings given) : entries(std::move(given)) {
  list_entries();
}

void OrtKeyValuePairs::list_entries() {
  keys.clear();
  values.clear();
  for (const auto& [key, value] : entries) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

namespace sanderling::ort {
namespace {

std::mutex mutex;
OrtEnv* environment = nullptr;
int users = 0;

OrtEnv* acquire(int level, const char* id, OrtLoggingFunction sink, void* sink_state,
                const OrtThreadingOptions* threading) {
  const OrtLogger logger{checked_level(level), id ? id : "", sink, sink_state};
  const std::lock_guard lock(mutex);
  if (!environment) {
    environment = new OrtEnv{logger.level, logger, threading ? *threading : OrtThreadingOptions()};
  }
  ++users;
  return environment;
}

void release(OrtEnv* env) noexcept {
  const std::lock_guard lock(mutex);
  if (env && env == environment && --users == 0) delete std::exchange(environment, nullptr);
}

void add_threading(OrtApi& api) {
  api.CreateThreadingOptions =
      Guarded([](OrtThreadingOptions*& out) { out = new OrtThreadingOptions; });
  api.ReleaseThreadingOptions = kDelete;
  api.SetGlobalIntraOpNumThreads =
      Guarded([](OrtThreadingOptions& options, int count) { options.threads = count; });
  api.SetGlobalDenormalAsZero =
      Guarded([](OrtThreadingOptions& options) { options.flushes_denormals = true; });
  api.SetGlobalInterOpNumThreads = kNoEffect;
  api.SetGlobalSpinControl = kNoEffect;
}

}  // namespace

Settings settings_of(const char* const* keys, const char* const* values, size_t count) {
  Settings settings;
  for (size_t i = 0; i < count; ++i) settings[given(given(keys)[i])] = given(given(values)[i]);
  return settings;
}

OrtLoggingLevel checked_level(int level) {
  require(level >= ORT_LOGGING_LEVEL_VERBOSE && level <= ORT_LOGGING_LEVEL_FATAL,
          "a log severity is 0 (verbose) to 4 (fatal), not {}", level);
  return static_cast<OrtLoggingLevel>(level);
}

void add_environment(OrtApi& api) {
  api.CreateEnv = Guarded([](int level, const char* id, OrtEnv*& out) {
    out = acquire(level, id, nullptr, nullptr, nullptr);
  });
  api.CreateEnvWithCustomLogger =
      Guarded([](OrtLoggingFunction sink, void* state, int level, const char* id, OrtEnv*& out) {
        out = acquire(level, id, sink, state, nullptr);
      });
  api.CreateEnvWithGlobalThreadPools =
      Guarded([](int level, const char* id, const OrtThreadingOptions* threading, OrtEnv*& out) {
        out = acquire(level, id, nullptr, nullptr, threading);
      });
  api.CreateEnvWithCustomLoggerAndGlobalThreadPools =
      Guarded([](OrtLoggingFunction sink, void* state, int level, const char* id,
                 const OrtThreadingOptions* threading,
                 OrtEnv*& out) { out = acquire(level, id, sink, state, threading); });
  api.CreateEnvWithOptions = Guarded([](const OrtEnvCreationOptions& options, OrtEnv*& out) {
    out = acquire(options.logging_severity_level, options.log_id, options.custom_logging_function,
                  options.custom_logging_param, options.threading_options);
  });
  api.ReleaseEnv = release;
  api.UpdateEnvWithCustomLogLevel =
      Guarded([](OrtEnv& env, int level) { env.level = checked_level(level); });
  api.EnableTelemetryEvents = kNoEffect;
  api.DisableTelemetryEvents = kNoEffect;
  api.SetLanguageProjection = kNoEffect;
  add_threading(api);

  api.Logger_LogMessage = Guarded(
      [](const OrtLogger& logger, int severity, Text message, Path file, int line, Text function) {
        const std::string place = file.filename().string() + ":" + std::to_string(line);
        logger.write(checked_level(severity), message.c_str(), (place + " " + function).c_str());
      });
  api.Logger_GetLoggingSeverityLevel =
      Guarded([](const OrtLogger& logger, OrtLoggingLevel& out) { out = logger.level; });
}

void add_pairs(OrtApi& api) {
  api.CreateKeyValuePairs = [](OrtKeyValuePairs** out) noexcept {
    *out = new (std::nothrow) OrtKeyValuePairs;
  };
  api.ReleaseKeyValuePairs = kDelete;
  api.AddKeyValuePair = [](OrtKeyValuePairs* pairs, const char* key, const char* value) noexcept {
    if (!key || !value || !*key) return;
    pairs->entries[key] = value;
    pairs->list_entries();
  };
  api.RemoveKeyValuePair = [](OrtKeyValuePairs* pairs, const char* key) noexcept {
    if (key && pairs->entries.erase(key)) pairs->list_entries();
  };
  api.GetKeyValue = [](const OrtKeyValuePairs* pairs, const char* key) noexcept {
    const auto found = pairs->entries.find(key);
    return found == pairs->entries.end() ? nullptr : found->second.c_str();
  };
  api.GetKeyValuePairs = [](const OrtKeyValuePairs* pairs, const char* const** keys,
                            const char* const** values, size_t* count) noexcept {
    *keys = pairs->keys.data();
    *values = pairs->values.data();
    *count = pairs->keys.size();
  };
}

}  // namespace sanderling::ort
