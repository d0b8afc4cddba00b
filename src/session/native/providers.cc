#include "session/native/providers.h"

#include <algorithm>

#include "base/fork.h"
#include "providers/cpu/provider.h"
#include "providers/cuda/provider.h"
#include "providers/webgpu/native/devices.h"

namespace sanderling {
namespace {

std::vector<ProviderChoice> default_choices(const SessionCore& session) {
  if (!session.allows_cpu_fallback()) return {{"webgpu"}};
  // NVIDIA's drivers for the two share much.
  if (is_inherited(DeviceKind::Cuda)) return {{"cpu"}};
  const auto is_hardware = [](const DeviceInfo& adapter) { return !adapter.software; };
  if (session.wants_gpu() && std::ranges::any_of(webgpu::adapters(), is_hardware)) {
    return {{"webgpu"}, {"cpu"}};
  }
  return {{"cpu"}};
}

/// ONNX Runtime also takes a provider's options as config entries, under a prefix.
std::map<std::string, std::string> options_of(const ProviderChoice& choice,
                                              const SessionCore& session, std::string_view prefix) {
  std::map<std::string, std::string> options = choice.options;
  for (const auto& [key, value] : session.config()) {
    if (key.starts_with(prefix)) options.emplace(key.substr(prefix.size()), value);
  }
  return options;
}

}  // namespace

const char* version() { return SANDERLING_VERSION; }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all = webgpu::adapters();
  all.insert(all.begin(), cpu::device_info());
  for (DeviceInfo& gpu : cuda::devices()) all.push_back(std::move(gpu));
  return all;
}

std::unique_ptr<Provider> start_accelerator(std::vector<ProviderChoice> choices,
                                            const SessionCore& session) {
  const ProviderContext& context = session.context();
  if (choices.empty()) choices = default_choices(session);
  std::vector<std::string> failures;
  for (const ProviderChoice& choice : choices) {
    std::unique_ptr<Provider> accelerator;
    try {
      if (choice.name == "webgpu" || choice.name == "WebGpuExecutionProvider") {
        accelerator = webgpu::start_provider(
            context, options_of(choice, session, "ep.webgpuexecutionprovider."));
      } else if (choice.name == "cuda" || choice.name == "CUDAExecutionProvider") {
        accelerator =
            cuda::start_provider(context, options_of(choice, session, "ep.cudaexecutionprovider."));
      } else if (choice.name != "cpu" && choice.name != "CPUExecutionProvider") {
        fail(ErrorCode::ProviderUnavailable,
             "the providers in this build are webgpu, cuda and cpu");
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidArgument) throw;
      failures.push_back(text("provider '{}' cannot start: {}", choice.name, error.what()));
      continue;
    }
    for (const std::string& failure : failures) {
      context.log.write(LogLevel::Warning, text("{}; using '{}'", failure, choice.name));
    }
    return accelerator;
  }
  std::string list;
  for (const std::string& failure : failures) list += "\n  " + failure;
  fail(ErrorCode::ProviderUnavailable, "no provider is left:{}", list);
}

}  // namespace sanderling
