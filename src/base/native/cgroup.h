#pragma once

#include <cstdint>
#include <string>

namespace sanderling {

/// The tightest memory limit on this process's control group and those above it, in version 1 or 2.
/// UINT64_MAX if there is none, as on any system but Linux. All paths are taken to be under `root`.
uint64_t cgroup_memory_limit(const std::string& root = "");
/// The same for the quota of processor time, in cores, rounded up.
uint64_t cgroup_core_limit(const std::string& root = "");

}  // namespace sanderling
