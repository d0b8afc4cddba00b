// The provider's options, checked.
#pragma once

#include <map>
#include <optional>

#include "providers/webgpu/buffer_pool.h"

namespace sanderling::webgpu {

struct Options {
  /// Throws InvalidArgument for a bad value. Keys that it does not know have no effect.
  explicit Options(const std::map<std::string, std::string>& given);

  std::string adapter;  // an index, a part of a name, or empty
  bool low_power = false;
  bool default_limits = false;
  bool only_drafts = false;
  std::optional<bool> tunes;
  std::optional<int> cores, submission_ms;
  std::optional<CacheMode> cache_mode;
  std::vector<std::string> cpu_nodes;  // by name
};

}  // namespace sanderling::webgpu
