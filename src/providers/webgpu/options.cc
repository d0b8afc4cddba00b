#include "providers/webgpu/options.h"

#include <algorithm>
#include <cctype>

namespace sanderling::webgpu {
namespace {

using Given = std::map<std::string, std::string>;

const std::string* find(const Given& given, const std::string& key) {
  // ONNX Runtime takes each key with this prefix too.
  for (const std::string& spelling : {key, "ep.webgpuexecutionprovider." + key}) {
    if (const auto found = given.find(spelling); found != given.end()) return &found->second;
  }
  return nullptr;
}

/// The position of the key's value among the choices, if the key is given.
std::optional<int> choice(const Given& given, const std::string& key,
                          std::initializer_list<std::string_view> choices) {
  const std::string* value = find(given, key);
  if (!value) return std::nullopt;
  const auto found = std::ranges::find(choices, *value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string list;
  for (const std::string_view name : choices)
    list += text("{}'{}'", list.empty() ? "" : ", ", name);
  fail(ErrorCode::InvalidArgument, "the WebGPU option '{}' takes one of {}, not '{}'", key, list,
       *value);
}

bool matches(const DeviceInfo& info, const std::string& wanted) {
  if (wanted.empty()) return true;
  if (wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string::npos) {
    return std::stoi(wanted) == info.device.index;
  }
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return !std::ranges::search(info.name, wanted, {}, lower, lower).empty();
}

}  // namespace

Options::Options(const Given& given) {
  if (const std::string* value = find(given, "adapter")) adapter = *value;
  low_power = choice(given, "powerPreference", {"high-performance", "low-power"}) == 1;
  default_limits = choice(given, "limits", {"adapter", "default"}) == 1;
  const auto mode =
      choice(given, "storageBufferCacheMode", {"disabled", "lazyRelease", "simple", "bucket"});
  if (mode) cache_mode = static_cast<CacheMode>(*mode);
}

const Adapter& Options::choose(std::span<const Adapter> adapters) const {
  if (adapters.empty()) {
    fail(ErrorCode::ProviderUnavailable,
         "there is no WebGPU adapter (no GPU, or no Vulkan driver)");
  }
  const auto merit = [&](const Adapter& candidate) {
    if (!matches(candidate.info, adapter)) return 0;
    return candidate.info.software ? 1 : candidate.discrete == low_power ? 2 : 3;
  };
  const Adapter& best = *std::ranges::max_element(adapters, {}, merit);
  if (merit(best) > 0) return best;
  std::string list;
  for (const Adapter& other : adapters) {
    list += text("{}{} ({})", list.empty() ? "" : ", ", other.info.device.index, other.info.name);
  }
  fail(ErrorCode::ProviderUnavailable, "no WebGPU adapter matches '{}'; there are: {}", adapter,
       list);
}

}  // namespace sanderling::webgpu
