// A session's memory limit.
#pragma once

#include <atomic>

#include "base/memory.h"

namespace sanderling {

struct Budget {
  /// Zero stands for the machine's memory, which a GPU's does not count against.
  const uint64_t limit;
  std::atomic<uint64_t> used = 0;
};

/// While it lives, the budget pays for what this thread allocates.
class Spending {
 public:
  explicit Spending(std::shared_ptr<Budget> budget);
  Spending(const Spending&) = delete;
  ~Spending();

 private:
  std::shared_ptr<Budget> earlier_;
};

/// As charge_host_memory.
std::shared_ptr<void> charge_device_memory(size_t bytes);

}  // namespace sanderling
