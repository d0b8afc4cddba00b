#include "providers/webgpu/options.h"

#include <algorithm>
#include <charconv>
#include <ranges>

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

std::optional<int> count(const Given& given, const std::string& key, int least, int most) {
  const std::string* value = find(given, key);
  if (!value) return std::nullopt;
  const char* end = value->data() + value->size();
  int number = 0;
  const auto [stop, error] = std::from_chars(value->data(), end, number);
  if (stop == end && error == std::errc() && number >= least && number <= most) return number;
  fail(ErrorCode::InvalidArgument,
       "the WebGPU option '{}' takes a whole number from {} to {}, not '{}'", key, least, most,
       *value);
}

}  // namespace

Options::Options(const Given& given) {
  // These would have ONNX Runtime use the caller's device, or compute something else.
  for (const char* key : {"deviceId", "webgpuInstance", "webgpuDevice", "dawnProcTable",
                          "kvCacheQuantizationBits", "multiRotaryCacheConcatOffset"}) {
    if (const std::string* value = find(given, key); value && *value != "0") {
      fail(ErrorCode::InvalidArgument, "the WebGPU option '{}' takes only 0, not '{}'", key,
           *value);
    }
  }
  if (const std::string* value = find(given, "adapter")) adapter = *value;
  low_power = choice(given, "powerPreference", {"high-performance", "low-power"}) == 1;
  default_limits = choice(given, "limits", {"adapter", "default"}) == 1;
  only_drafts = choice(given, "kernels", {"best", "drafts"}) == 1;
  if (const auto is_on = choice(given, "tuning", {"0", "1"})) tunes = *is_on == 1;
  cores = count(given, "cores", 1, 4096);
  submission_ms = count(given, "submissionTime", 0, INT32_MAX);
  const auto mode =
      choice(given, "storageBufferCacheMode", {"disabled", "lazyRelease", "simple", "bucket"});
  if (mode) cache_mode = static_cast<CacheMode>(*mode);
  if (const std::string* lines = find(given, "forceCpuNodeNames")) {
    for (const auto line : std::views::split(*lines, '\n')) {
      if (!line.empty()) cpu_nodes.emplace_back(line.begin(), line.end());
    }
  }
}

}  // namespace sanderling::webgpu
