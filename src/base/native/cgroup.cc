#include "base/native/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace sanderling {
namespace {

bool lists_memory(const std::string& controllers) {
  return ("," + controllers + ",").find(",memory,") != std::string::npos;
}

/// Each line is "number:controllers:group", and version 2 names no controllers.
std::string own_group(const std::string& root, bool unified) {
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number, controllers, group;
  while (getline(groups, number, ':') && getline(groups, controllers, ':') &&
         getline(groups, group)) {
    if (unified ? controllers.empty() : lists_memory(controllers)) return group;
  }
  return "";
}

/// From the group, which is empty or starts with a slash, up to the mount point.
uint64_t tightest(const std::string& mount_point, std::string group, const char* file) {
  uint64_t limit = UINT64_MAX;
  while (true) {
    // No limit is "max", or a number past any memory.
    std::ifstream setting(mount_point + group + file);
    if (uint64_t bytes = 0; setting >> bytes && bytes > 0) limit = std::min(limit, bytes);
    if (group.empty()) return limit;
    group.resize(group.rfind('/'));
  }
}

}  // namespace

uint64_t cgroup_memory_limit(const std::string& root) {
  uint64_t limit = UINT64_MAX;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped, top, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    const bool unified = type == "cgroup2";
    if (!unified && !lists_memory(options)) continue;

    // A container's mount may show only the groups from `top` down.
    if (top == "/") top.clear();
    std::string group = own_group(root, unified);
    group = group.starts_with(top + "/") ? group.substr(top.size()) : "";
    limit = std::min(limit, tightest(root + mount_point, group,
                                     unified ? "/memory.max" : "/memory.limit_in_bytes"));
  }
  return limit;
}

}  // namespace sanderling
