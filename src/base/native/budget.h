// A session's memory limit.
#pragma once

#include <atomic>

#include "base/memory.h"

namespace sanderling {

struct Budget {
  /// Zero stands for usable_memory(), which a GPU's does not count against.
  const uint64_t limit;
  std::atomic<uint64_t> used = 0;
  /// For the GPU alone.
  uint64_t device_limit = UINT64_MAX;
  std::atomic<uint64_t> device_used = 0;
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
/// Sets the device limit of the budget that this thread is spending.
void limit_device_memory(uint64_t bytes);

/// The machine's memory, or the container's limit if that is less.
uint64_t usable_memory();

}  // namespace sanderling
