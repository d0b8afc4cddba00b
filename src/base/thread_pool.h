// Threads for parallel loops that may last only microseconds.
#pragma once

#include <cstdint>
#include <memory>

#include "base/threads.h"

namespace sanderling {

/// Runs one loop at a time, and a task may not start another on the same pool. The threads start
/// with the first loop that can use them. They spin briefly between loops, and then sleep.
class ThreadPool {
 public:
  /// The caller counts as one of the threads. Zero means available_cores().
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();

  int size() const { return size_; }
  /// Has only the first so many threads take tasks from now on. The others sleep.
  void set_width(int threads) { width_ = threads; }

  /// Calls `work(task, thread)` for each task below `count`, where `thread` is below size(), and
  /// throws the first exception that a task threw. Each thread starts on the same part of every
  /// loop, which its cache may still hold, and then takes tasks that the others have left.
  template <class Work>
  void run(int64_t count, const Work& work) {
    run(count, &work, [](const void* closure, int64_t task, int thread) {
      (*static_cast<const Work*>(closure))(task, thread);
    });
  }

 private:
  using Function = void (*)(const void* closure, int64_t task, int thread);
  void run(int64_t count, const void* closure, Function function);

  int size_, width_;
  struct Team;
  std::shared_ptr<Team> team_;
};

}  // namespace sanderling
