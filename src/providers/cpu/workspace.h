// The threads and scratch memory that kernels run with.
#pragma once

#include "base/buffer.h"
#include "providers/cpu/kernel.h"

namespace sanderling::cpu {

/// Host memory that only grows, and is counted in a statistic for as long as it is held.
class CountedMemory {
 public:
  /// `counter` may be null.
  explicit CountedMemory(uint64_t* counter) : counter_(counter) {}
  CountedMemory(const CountedMemory&) = delete;
  ~CountedMemory() { release(); }

  std::byte* data() const { return buffer_ ? buffer_->host : nullptr; }
  /// Returns whether it had to grow, which loses its contents.
  bool reserve(int64_t bytes);

 private:
  void release();

  uint64_t* counter_;
  std::shared_ptr<Buffer> buffer_;
  int64_t bytes_ = 0;
};

class Workspace {
 public:
  Workspace(int threads, uint64_t* byte_counter) : pool(threads), scratch_(byte_counter) {}

  /// Returns whether that took more memory.
  bool make_room_for(const Kernel& kernel);
  /// Good until the next make_room_for.
  Call call(std::span<std::byte* const> operands, std::span<std::byte* const> results);

  ThreadPool pool;

 private:
  CountedMemory scratch_;
  int64_t shared_bytes_ = 0, thread_bytes_ = 0;
};

}  // namespace sanderling::cpu
