// ONNX Runtime's ways to ask for a provider.
#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "ort/memory.h"
#include "ort/options.h"
#include "ort/tables.h"

struct OrtCUDAProviderOptionsV2 {
  sanderling::ort::Settings settings{{"device_id", "0"}};
};

namespace sanderling::ort {
namespace {

constexpr struct Named {
  DeviceKind kind;
  const char *name, *short_name;
} kProviders[] = {{DeviceKind::Cuda, "CUDAExecutionProvider", "CUDA"},
                  {DeviceKind::WebGpu, "WebGpuExecutionProvider", "WebGPU"},
                  {DeviceKind::Cpu, "CPUExecutionProvider", "CPU"}};

std::string number_for(const void* pointer) {
  return std::to_string(reinterpret_cast<uintptr_t>(pointer));
}

Settings settings_of(const OrtCUDAProviderOptions& cuda) {
  constexpr const char* kSearches[] = {"EXHAUSTIVE", "HEURISTIC", "DEFAULT"};
  const size_t search = cuda.cudnn_conv_algo_search;
  require(search < std::size(kSearches), "there is no cudnn_conv_algo_search {}", search);
  return {{"device_id", std::to_string(cuda.device_id)},
          {"cudnn_conv_algo_search", kSearches[search]},
          {"gpu_mem_limit", std::to_string(cuda.gpu_mem_limit)},
          {"user_compute_stream",
           number_for(cuda.has_user_compute_stream ? cuda.user_compute_stream : nullptr)}};
}

void add_cuda(OrtApi& api) {
  using Cuda = OrtCUDAProviderOptionsV2;
  api.SessionOptionsAppendExecutionProvider_CUDA =
      Guarded([](OrtSessionOptions& options, const OrtCUDAProviderOptions& cuda) {
        options.native.providers.push_back({"cuda", settings_of(cuda)});
      });
  api.SessionOptionsAppendExecutionProvider_CUDA_V2 =
      Guarded([](OrtSessionOptions& options, const Cuda& cuda) {
        options.native.providers.push_back({"cuda", cuda.settings});
      });
  api.CreateCUDAProviderOptions = Guarded([](Cuda*& out) { out = new Cuda; });
  api.ReleaseCUDAProviderOptions = kDelete;
  api.UpdateCUDAProviderOptions =
      Guarded([](Cuda& cuda, const char* const* keys, const char* const* values, size_t count) {
        for (const auto& [key, value] : ort::settings_of(keys, values, count)) {
          cuda.settings[key] = value;
        }
      });
  api.UpdateCUDAProviderOptionsWithValue =
      Guarded([](Cuda& cuda, Text key, void* value) { cuda.settings[key] = number_for(value); });
  api.GetCUDAProviderOptionsAsString =
      Guarded([](const Cuda& cuda, OrtAllocator& allocator, char*& out) {
        std::string list;
        for (const auto& [key, value] : cuda.settings) {
          list += (list.empty() ? "" : ";") + key + "=" + value;
        }
        out = copy_of(list, allocator);
      });
}

}  // namespace

const char* provider_name(DeviceKind kind) {
  return std::ranges::find(kProviders, kind, &Named::kind)->name;
}

std::vector<ProviderChoice> providers_for(const OrtSessionOptions& options) {
  std::vector<ProviderChoice> providers = options.native.providers;
  if (providers.empty()) {
    const char* variable = std::getenv("SANDERLING_PROVIDERS");
    const std::string_view names = variable ? variable : "";
    if (names == "auto" || (names.empty() && options.leaves_choice)) return {};
    for (const auto name : std::views::split(names, ',')) {
      providers.push_back({std::string(name.begin(), name.end())});
    }
  }
  const auto fallback = options.native.config.find("session.disable_cpu_ep_fallback");
  if (providers.empty() || fallback == options.native.config.end() || fallback->second != "1") {
    providers.push_back({"cpu"});
  }
  return providers;
}

void add_providers(OrtApi& api) {
  add_cuda(api);
  api.SessionOptionsAppendExecutionProvider =
      Guarded([](OrtSessionOptions& options, Text name, const char* const* keys,
                 const char* const* values, size_t count) {
        const auto* found = std::ranges::find_if(kProviders, [&](const Named& provider) {
          return name == provider.name || name == provider.short_name;
        });
        require(found != std::end(kProviders),
                "there is no provider '{}', but WebGPU, CUDA and CPU", name);
        if (found->kind == DeviceKind::Cpu) return;
        options.native.providers.push_back(
            {name_of(found->kind), ort::settings_of(keys, values, count)});
      });
  // As in ONNX Runtime, these are the ones in the build, whether or not they can start.
  api.GetAvailableProviders = Guarded([](char**& out, int& count) {
    std::vector<std::string> names;
    for (const Named& provider : kProviders) names.emplace_back(provider.name);
    out = copy_of(names, allocator_of({}));
    count = static_cast<int>(names.size());
  });
  api.ReleaseAvailableProviders = Guarded([](char** names, int count) {
    OrtAllocator& allocator = allocator_of({});
    for (int i = 0; names && i < count; ++i) allocator.Free(&allocator, names[i]);
    allocator.Free(&allocator, names);
  });
}

}  // namespace sanderling::ort
