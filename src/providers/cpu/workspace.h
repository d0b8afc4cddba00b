// The threads and scratch memory that one seat's kernels run with.
#pragma once

#include <chrono>

#include "providers/cpu/kernel.h"
#include "providers/cpu/memory.h"

namespace sanderling::cpu {

class Workspace {
 public:
  Workspace(int threads, std::atomic<uint64_t>* byte_counter)
      : pool(threads), scratch_(byte_counter) {}

  /// Returns whether that took more memory.
  bool make_room_for(const Kernel& kernel);
  /// Good until the next make_room_for.
  Call call(std::span<std::byte* const> operands, std::span<std::byte* const> results);
  /// Uses only this seat's share of the threads, while so many seats are running. Work is cut up as
  /// ever, so no result depends on that.
  void share_threads(int seats);

  ThreadPool pool;

 private:
  Memory scratch_;
  int64_t shared_bytes_ = 0, thread_bytes_ = 0;
  int seats_ = 1;  // that the threads are shared with
  std::optional<std::chrono::steady_clock::time_point> fewer_since_;
};

/// On the caller's thread, with scratch memory of its own.
void run_once(Kernel& kernel, std::span<std::byte* const> operands,
              std::span<std::byte* const> results, std::vector<Tensor>* keep = nullptr);

}  // namespace sanderling::cpu
