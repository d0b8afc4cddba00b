#include "base/native/budget.h"

#include "base/native/platform.h"

namespace sanderling {
namespace {

thread_local std::shared_ptr<Budget> current;

}  // namespace

Spending::Spending(std::shared_ptr<Budget> budget)
    : earlier_(std::exchange(current, std::move(budget))) {}

Spending::~Spending() { current = std::move(earlier_); }

std::shared_ptr<void> charge_host_memory(size_t bytes) {
  if (!current) return nullptr;
  static const uint64_t machine = physical_memory();
  const uint64_t limit = current->limit > 0 ? current->limit : machine;
  const uint64_t used = current->used;
  if (used > limit || bytes > limit - used) {
    fail(ErrorCode::OutOfMemory, "{} bytes more, with {} in use, would pass {} of {}", bytes, used,
         current->limit > 0 ? "the session's memory limit" : "the machine's memory", limit);
  }
  current->used += bytes;
  return {current.get(), [budget = current, bytes](void*) { budget->used -= bytes; }};
}

std::shared_ptr<void> charge_device_memory(size_t bytes) {
  return current && current->limit > 0 ? charge_host_memory(bytes) : nullptr;
}

}  // namespace sanderling
