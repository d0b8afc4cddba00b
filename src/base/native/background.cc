#include "base/background.h"

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "base/fork.h"
#include "base/seat.h"
#include "base/threads.h"

namespace sanderling {
namespace {

struct Line {
  const uint32_t forks = fork_count();
  std::mutex mutex;  // for all that follows
  std::deque<std::function<Task<>()>> jobs;
  std::shared_ptr<void> thread;
  bool is_working = false, is_ending = false;
  std::condition_variable ending;
};

void end_jobs();

/// Null in a forked child, which has neither the thread nor any use for its jobs.
Line* line() {
  // It is made after the drivers that jobs use were loaded, so at exit it stops before they do.
  static Line* const only = (std::atexit(end_jobs), new Line);
  return only->forks == fork_count() ? only : nullptr;
}

void end_jobs() {
  if (!line()) return;
  std::unique_lock lock(line()->mutex);
  line()->is_ending = true;
  const std::shared_ptr<void> joined = std::move(line()->thread);
  lock.unlock();
  line()->ending.notify_all();
}

/// Null once there is none, and the thread must end.
std::function<Task<>()> next_job() {
  const std::lock_guard lock(line()->mutex);
  line()->is_working = !line()->jobs.empty() && !line()->is_ending;
  if (!line()->is_working) return nullptr;
  std::function<Task<>()> job = std::move(line()->jobs.front());
  line()->jobs.pop_front();
  return job;
}

void work() {
  const InSeat seat(kBackgroundSeat);
  while (const std::function<Task<>()> job = next_job()) {
    try {
      job().get();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody waits to hear of it
    }
  }
}

}  // namespace

void in_background(std::function<Task<>()> job) {
  if (!line()) return;
  const std::lock_guard lock(line()->mutex);
  if (line()->is_ending || line()->jobs.size() == kMostBackgroundJobs) return;
  line()->jobs.push_back(std::move(job));
  if (line()->is_working) return;
  try {
    line()->thread = start_thread(work);
    line()->is_working = true;
  } catch (const std::system_error&) {
    line()->jobs.clear();  // The process may start no more threads.
  }
}

Task<> rest(int milliseconds) {
  std::unique_lock lock(line()->mutex);
  if (line()->ending.wait_for(lock, std::chrono::milliseconds(milliseconds),
                              [] { return line()->is_ending; })) {
    fail(ErrorCode::Cancelled, "the process is ending");
  }
  co_return;
}

}  // namespace sanderling
