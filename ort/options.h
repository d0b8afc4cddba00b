#pragma once

#include <optional>

#include "ort/environment.h"
#include "sanderling/adapter.h"
#include "sanderling/options.h"

struct OrtSessionOptions {
  /// Its providers are the GPUs that were asked for. Its external initializers and files are still
  /// in the caller's memory.
  sanderling::SessionOptions native;
  /// With no provider named, the device that suits the model.
  bool leaves_choice = false;
  bool has_own_threads = true;
  std::optional<std::filesystem::path> profile_prefix;
  std::vector<const OrtCustomOpDomain*> domains;

  // Each takes the place of the environment's.
  std::optional<OrtLoggingLevel> log_level;
  std::string log_id;
  OrtLoggingFunction log_sink = nullptr;
  void* log_sink_state = nullptr;

  // Only to be read back.
  bool memory_pattern = true;
  ExecutionMode mode = ORT_SEQUENTIAL;
};

/// Its copies can be terminated through it.
struct OrtRunOptions {
  std::shared_ptr<std::atomic<bool>> terminate = std::make_shared<std::atomic<bool>>(false);
  std::vector<sanderling::LoraAdapter> adapters;
  sanderling::ort::Settings config;
  std::optional<std::filesystem::path> profile_prefix;

  // Only to be read back.
  std::string tag;
  int log_level = -1, log_verbosity = 0;
};

namespace sanderling::ort {

const char* provider_name(DeviceKind kind);
/// Those that were asked for, or else those of SANDERLING_PROVIDERS, and then the CPU.
std::vector<ProviderChoice> providers_for(const OrtSessionOptions& options);

}  // namespace sanderling::ort
