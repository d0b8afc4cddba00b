#include "base/native/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace sanderling {
namespace {

struct Controller {
  std::string name;
  /// The limit in a group's folder, or zero. No limit is "max", -1, or a number past any memory.
  uint64_t (*read)(const std::string& folder, bool unified);

  bool is_among(const std::string& names) const {
    return ("," + names + ",").find("," + name + ",") != std::string::npos;
  }
};

uint64_t read_bytes(const std::string& folder, bool unified) {
  uint64_t bytes = 0;
  std::ifstream(folder + (unified ? "/memory.max" : "/memory.limit_in_bytes")) >> bytes;
  return bytes;
}

uint64_t read_cores(const std::string& folder, bool unified) {
  int64_t quota = 0, period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

/// Each line is "number:controllers:group", and version 2 names no controllers.
std::string own_group(const std::string& root, const Controller& controller, bool unified) {
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number, controllers, group;
  while (getline(groups, number, ':') && getline(groups, controllers, ':') &&
         getline(groups, group)) {
    if (unified ? controllers.empty() : controller.is_among(controllers)) return group;
  }
  return "";
}

uint64_t tightest(const std::string& root, const Controller& controller) {
  uint64_t limit = UINT64_MAX;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped, top, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    const bool unified = type == "cgroup2";
    if (!unified && !controller.is_among(options)) continue;

    // A container's mount may show only the groups from `top` down.
    if (top == "/") top.clear();
    std::string group = own_group(root, controller, unified);
    group = group.starts_with(top + "/") ? group.substr(top.size()) : "";
    for (;; group.resize(group.rfind('/'))) {
      const uint64_t here = controller.read(root + mount_point + group, unified);
      if (here > 0) limit = std::min(limit, here);
      if (group.empty()) break;
    }
  }
  return limit;
}

}  // namespace

uint64_t cgroup_memory_limit(const std::string& root) {
  return tightest(root, {"memory", read_bytes});
}
uint64_t cgroup_core_limit(const std::string& root) { return tightest(root, {"cpu", read_cores}); }

}  // namespace sanderling
