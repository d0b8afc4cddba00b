#include "ort/options.h"

#include <algorithm>

#include "ort/tables.h"
#include "ort/value.h"

struct OrtLoraAdapter : sanderling::LoraAdapter {
  using LoraAdapter::LoraAdapter;
};

namespace sanderling::ort {
namespace {

using Options = OrtSessionOptions;

void add_once(std::map<std::string, Tensor>& all, Text name, Tensor tensor) {
  require(all.emplace(name, std::move(tensor)).second, "'{}' has been added already", name);
}

void add_compilation(OrtApi& api) {
  api.SetSessionGraphOptimizationLevel = Guarded([](Options& options, int level) {
    require((level >= ORT_DISABLE_ALL && level <= ORT_ENABLE_LAYOUT) || level == ORT_ENABLE_ALL,
            "there is no optimization level {}", level);
    options.native.optimize = level != ORT_DISABLE_ALL;
  });
  api.SetOptimizedModelFilePath =
      Guarded([](Options& options, Path path) { options.native.save_model_as = path; });
  api.SetDeterministicCompute =
      Guarded([](Options& options, bool is_on) { options.native.deterministic = is_on; });
  api.AddFreeDimensionOverrideByName = Guarded([](Options& options, Text name, int64_t length) {
    options.native.dimensions[name] = length;
  });
  api.AddFreeDimensionOverride = kNoEffect;
  api.SetIntraOpNumThreads =
      Guarded([](Options& options, int count) { options.native.threads = std::max(count, 0); });
  api.DisablePerSessionThreads = Guarded([](Options& options) { options.has_own_threads = false; });
  api.SetInterOpNumThreads = kNoEffect;
  api.EnableCpuMemArena = api.DisableCpuMemArena = kNoEffect;
  api.SessionOptionsSetLoadCancellationFlag = kNoEffect;
  api.EnableMemPattern = Guarded([](Options& options) { options.memory_pattern = true; });
  api.DisableMemPattern = Guarded([](Options& options) { options.memory_pattern = false; });
  api.GetMemPatternEnabled =
      Guarded([](const Options& options, int& out) { out = options.memory_pattern; });
  api.SetSessionExecutionMode = Guarded([](Options& options, int mode) {
    require(mode == ORT_SEQUENTIAL || mode == ORT_PARALLEL, "there is no execution mode {}", mode);
    options.mode = static_cast<ExecutionMode>(mode);
  });
  api.GetSessionExecutionMode =
      Guarded([](const Options& options, ExecutionMode& out) { out = options.mode; });
}

void add_reporting(OrtApi& api) {
  api.EnableProfiling =
      Guarded([](Options& options, Path prefix) { options.profile_prefix = prefix; });
  api.DisableProfiling = Guarded([](Options& options) { options.profile_prefix.reset(); });
  api.SetSessionLogId = Guarded([](Options& options, Text id) { options.log_id = id; });
  api.SetSessionLogSeverityLevel = Guarded([](Options& options, int level) {
    options.log_level = level == -1 ? std::nullopt : std::optional(checked_level(level));
  });
  api.SetSessionLogVerbosityLevel = kNoEffect;
  api.SetUserLoggingFunction = Guarded([](Options& options, OrtLoggingFunction sink, void* state) {
    options.log_sink = sink;
    options.log_sink_state = state;
  });
}

void add_config(OrtApi& api) {
  api.AddSessionConfigEntry = Guarded([](Options& options, Text key, Text value) {
    require(!key.empty(), "a config entry's key is empty");
    options.native.config[key] = value;
  });
  api.HasSessionConfigEntry = Guarded([](const Options& options, Text key, int& out) {
    out = options.native.config.contains(key);
  });
  api.GetSessionConfigEntry =
      Guarded([](const Options& options, Text key, char* out, size_t& size) {
        require(options.native.config.contains(key), "there is no config entry '{}'", key);
        copy_out(options.native.config.at(key), out, size);
      });
  api.GetSessionOptionsConfigEntries = Guarded([](const Options& options, OrtKeyValuePairs*& out) {
    out = new OrtKeyValuePairs(options.native.config);
  });
}

void add_weights(OrtApi& api) {
  api.AddInitializer = Guarded([](Options& options, Text name, const OrtValue& value) {
    add_once(options.native.initializers, name, tensor_of(value));
  });
  api.AddExternalInitializers = Guarded(
      [](Options& options, const char* const* names, const OrtValue* const* values, size_t count) {
        for (size_t i = 0; i < count; ++i) {
          add_once(options.native.external_initializers, given(given(names)[i]),
                   tensor_of(*given(given(values)[i])));
        }
      });
  api.AddExternalInitializersFromFilesInMemory =
      Guarded([](Options& options, const ORTCHAR_T* const* names, char* const* buffers,
                 const size_t* lengths, size_t count) {
        for (size_t i = 0; i < count; ++i) {
          const auto length = static_cast<int64_t>(given(lengths)[i]);
          const std::filesystem::path name = given(given(names)[i]);
          add_once(options.native.external_files, name.string(),
                   Tensor::view_of(DType::U8, {length}, Device(), given(buffers)[i]));
        }
      });
}

void add_run_options(OrtApi& api) {
  using Run = OrtRunOptions;
  api.CreateRunOptions = Guarded([](Run*& out) { out = new Run; });
  api.ReleaseRunOptions = kDelete;
  api.RunOptionsSetTerminate = Guarded([](Run& run) { *run.terminate = true; });
  api.RunOptionsUnsetTerminate = Guarded([](Run& run) { *run.terminate = false; });
  api.RunOptionsSetRunTag = Guarded([](Run& run, const char* tag) { run.tag = tag ? tag : ""; });
  api.RunOptionsGetRunTag =
      Guarded([](const Run& run, const char*& out) { out = run.tag.c_str(); });
  api.RunOptionsSetRunLogSeverityLevel =
      Guarded([](Run& run, int level) { run.log_level = level; });
  api.RunOptionsGetRunLogSeverityLevel =
      Guarded([](const Run& run, int& out) { out = run.log_level; });
  api.RunOptionsSetRunLogVerbosityLevel =
      Guarded([](Run& run, int level) { run.log_verbosity = level; });
  api.RunOptionsGetRunLogVerbosityLevel =
      Guarded([](const Run& run, int& out) { out = run.log_verbosity; });
  api.AddRunConfigEntry = Guarded([](Run& run, Text key, Text value) {
    require(!key.empty(), "a config entry's key is empty");
    run.config[key] = value;
  });
  api.GetRunConfigEntry = [](const Run* run, const char* key) noexcept {
    const auto found = run->config.find(key);
    return found == run->config.end() ? nullptr : found->second.c_str();
  };
  api.RunOptionsEnableProfiling =
      Guarded([](Run& run, Path prefix) { run.profile_prefix = prefix; });
  api.RunOptionsDisableProfiling = Guarded([](Run& run) { run.profile_prefix.reset(); });
}

/// A session copies an adapter to its own device, so none needs an allocator.
void add_adapters(OrtApi& api) {
  api.CreateLoraAdapter = Guarded(
      [](Path path, OrtAllocator*, OrtLoraAdapter*& out) { out = new OrtLoraAdapter(path); });
  api.CreateLoraAdapterFromArray =
      Guarded([](const void* bytes, size_t count, OrtAllocator*, OrtLoraAdapter*& out) {
        out = new OrtLoraAdapter(given(static_cast<const std::byte*>(bytes), count));
      });
  api.ReleaseLoraAdapter = kDelete;
  api.RunOptionsAddActiveLoraAdapter = Guarded(
      [](OrtRunOptions& run, const OrtLoraAdapter& adapter) { run.adapters.push_back(adapter); });
}

}  // namespace

void add_options(OrtApi& api) {
  api.CreateSessionOptions = Guarded([](Options*& out) { out = new Options; });
  api.CloneSessionOptions =
      Guarded([](const Options& options, Options*& out) { out = new Options(options); });
  api.ReleaseSessionOptions = kDelete;
  add_compilation(api);
  add_reporting(api);
  add_config(api);
  add_weights(api);
  add_run_options(api);
  add_adapters(api);
}

}  // namespace sanderling::ort
