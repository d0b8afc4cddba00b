#include "base/native/budget.h"

#include <algorithm>

#include "base/native/cgroup.h"
#include "base/native/platform.h"

namespace sanderling {
namespace {

thread_local std::shared_ptr<Budget> current;

void add_within(std::atomic<uint64_t>& total, uint64_t bytes, uint64_t limit, const char* name) {
  uint64_t used = total;
  while (used <= limit && bytes <= limit - used) {
    if (total.compare_exchange_weak(used, used + bytes)) return;
  }
  fail(ErrorCode::OutOfMemory, "{} bytes more, with {} in use, would pass {} of {}", bytes, used,
       name, limit);
}

}  // namespace

Spending::Spending(std::shared_ptr<Budget> budget)
    : earlier_(std::exchange(current, std::move(budget))) {}

Spending::~Spending() { current = std::move(earlier_); }

uint64_t usable_memory() {
  // Not initialised under a guard, which a fork could leave locked.
  static constinit std::atomic<uint64_t> bytes = 0;
  if (bytes == 0) bytes = std::min(physical_memory(), cgroup_memory_limit());
  return bytes;
}

std::shared_ptr<void> charge_host_memory(size_t bytes) {
  if (!current) return nullptr;
  const uint64_t limit = current->limit > 0 ? current->limit : usable_memory();
  add_within(current->used, bytes, limit,
             current->limit > 0 ? "the session's memory limit"
                                : "the container's or the machine's memory");
  return {current.get(), [budget = current, bytes](void*) { budget->used -= bytes; }};
}

std::shared_ptr<void> charge_device_memory(size_t bytes) {
  if (!current) return nullptr;
  std::shared_ptr<void> in_all = current->limit > 0 ? charge_host_memory(bytes) : nullptr;
  add_within(current->device_used, bytes, current->device_limit, "gpu_mem_limit");
  return {current.get(), [budget = current, bytes, in_all = std::move(in_all)](void*) {
            budget->device_used -= bytes;
          }};
}

void limit_device_memory(uint64_t bytes) {
  if (current) current->device_limit = bytes;
}

}  // namespace sanderling
