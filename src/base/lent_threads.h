// The threads that a Host op's callback may share its work among.
#pragma once

#include <utility>

#include "base/thread_pool.h"

namespace sanderling {

/// Lends a pool to what this thread calls, for as long as it lives.
class LentThreads {
 public:
  explicit LentThreads(ThreadPool& pool) : earlier_(std::exchange(lent_, &pool)) {}
  LentThreads(const LentThreads&) = delete;
  ~LentThreads() { lent_ = earlier_; }

  /// One, if no pool is lent.
  static int count() { return lent_ ? lent_->size() : 1; }

  /// Calls `work(task)` for each task below `tasks`.
  template <class Work>
  static void run(int64_t tasks, const Work& work) {
    if (lent_) return lent_->run(tasks, [&](int64_t task, int) { work(task); });
    for (int64_t task = 0; task < tasks; ++task) work(task);
  }

 private:
  static inline thread_local ThreadPool* lent_ = nullptr;
  ThreadPool* earlier_;
};

}  // namespace sanderling
