#include "base/native/cgroup.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

namespace sanderling {
namespace {

namespace fs = std::filesystem;

/// The limit on a system that has only these files.
uint64_t limit_with(const std::map<std::string, std::string>& files,
                    decltype(cgroup_memory_limit) read = cgroup_memory_limit) {
  const fs::path root = fs::temp_directory_path() / std::to_string(std::random_device()());
  for (const auto& [name, contents] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents << '\n';
  }
  const uint64_t limit = read(root.string());
  fs::remove_all(root);
  return limit;
}

constexpr const char* kUnified = "30 25 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw";

TEST(Cgroup, TheTightestLimitUpTheHierarchyHolds) {
  EXPECT_EQ(limit_with({{"proc/self/mountinfo", kUnified},
                        {"proc/self/cgroup", "0::/pods/pod:7/app"},
                        {"cg/pods/memory.max", "9000"},
                        {"cg/pods/pod:7/memory.max", "4000"},
                        {"cg/pods/pod:7/app/memory.max", "max"},
                        {"cg/pods/other/memory.max", "1000"}}),
            4000);
}

TEST(Cgroup, AQuotaOfTimeCountsAsWholeCores) {
  const auto unified = [](const char* quota) {
    return limit_with({{"proc/self/mountinfo", kUnified},
                       {"proc/self/cgroup", "0::/pod/app"},
                       {"cg/pod/cpu.max", quota},
                       {"cg/pod/app/cpu.max", "max 100000"}},
                      cgroup_core_limit);
  };
  EXPECT_EQ(unified("250000 100000"), 3);
  EXPECT_EQ(unified("1000 100000"), 1);
  EXPECT_EQ(unified("max 100000"), UINT64_MAX);
  const auto first_version = [](const char* quota) {
    return limit_with(
        {{"proc/self/mountinfo", "31 25 0:27 / /cg ro - cgroup cgroup rw,cpu,cpuacct"},
         {"proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/app"},
         {"cg/app/cpu.cfs_quota_us", quota},
         {"cg/app/cpu.cfs_period_us", "50000"}},
        cgroup_core_limit);
  };
  EXPECT_EQ(first_version("200000"), 4);
  EXPECT_EQ(first_version("-1"), UINT64_MAX);
}

TEST(Cgroup, AContainerSeesItsOwnGroupAsTheRoot) {
  EXPECT_EQ(limit_with({{"proc/self/mountinfo", kUnified},
                        {"proc/self/cgroup", "0::/"},
                        {"cg/memory.max", "5000"}}),
            5000);
}

TEST(Cgroup, Version1MayBeMountedFromTheContainersGroup) {
  for (const char* group : {"/docker/ab", "/docker/ab/job"}) {
    EXPECT_EQ(limit_with({{"proc/self/mountinfo",
                           "31 25 0:27 /docker/ab /cg/cpu ro - cgroup cgroup rw,cpu\n"
                           "32 25 0:28 /docker/ab /cg/mem ro - cgroup cgroup rw,memory"},
                          {"proc/self/cgroup", std::string("5:cpu:/\n4:memory:") + group},
                          {"cg/cpu/memory.limit_in_bytes", "1"},
                          {"cg/mem/memory.limit_in_bytes", "7000"},
                          {"cg/mem/job/memory.limit_in_bytes", "6000"}}),
              std::string_view(group).ends_with("job") ? 6000 : 7000);
  }
}

TEST(Cgroup, ThereMayBeNoLimit) {
  EXPECT_EQ(limit_with({}), UINT64_MAX);
  EXPECT_EQ(limit_with({{"proc/self/mountinfo", kUnified},
                        {"proc/self/cgroup", "0::/"},
                        {"cg/memory.max", "max"}}),
            UINT64_MAX);
}

}  // namespace
}  // namespace sanderling
