#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "base/denormals.h"
#include "base/fork.h"
#include "base/seat.h"

namespace sanderling {
namespace {

constexpr size_t kCacheLinePair = 128;  // processors fetch lines in pairs
constexpr int kSpinsPerYield = 2048;
constexpr auto kTimeBeforeSleep = std::chrono::milliseconds(2);

/// Waits a few tens of microseconds at most, without a system call.
template <class Condition>
bool spin_until(const Condition& condition) {
  for (int spin = 0; spin < kSpinsPerYield; ++spin) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  return false;
}

/// The tasks that one thread has yet to start. Both ends share a word, so any thread can take one.
class alignas(kCacheLinePair) Share {
 public:
  static constexpr int64_t kMaxTasks = INT32_MAX;

  void assign(uint64_t begin, uint64_t end) {
    range_.store(end << 32 | begin, std::memory_order_release);
  }
  bool has_tasks() const { return !is_empty(range_.load()); }

  /// The owner takes from the front and others from the back. Negative if none is left.
  int64_t take(bool front) {
    uint64_t range = range_.load(std::memory_order_relaxed);
    while (!is_empty(range)) {
      const uint64_t rest = front ? range + 1 : range - (uint64_t{1} << 32);
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
        return static_cast<uint32_t>(front ? range : rest >> 32);
      }
    }
    return -1;
  }

 private:
  static bool is_empty(uint64_t range) { return static_cast<uint32_t>(range) == range >> 32; }
  std::atomic<uint64_t> range_ = 0;
};

}  // namespace

// A loop ends when its tasks are done, not when every thread has turned up, so a thread that is
// asleep or descheduled delays nobody. A thread reads the loop only while it holds one of its
// tasks.
struct ThreadPool::Team {
  struct Loop {
    const void* closure = nullptr;
    Function function = nullptr;
    int64_t first = 0;
    // As for the thread that started it.
    bool flushes_denormals = false;
    int seat = 0;
  };

  explicit Team(int size) : shares(size) {}

  ~Team() {
    stopping = true;
    set_width(UINT32_MAX);
    wake();
    threads.clear();
  }

  /// Where threads cannot end, only one loop runs at a time, and pools of a size share a team.
  static std::shared_ptr<Team> of(int size) {
    if constexpr (kThreadsCanEnd) return std::make_shared<Team>(size);
    static auto& teams = *new std::map<int, std::shared_ptr<Team>>;
    std::shared_ptr<Team>& team = teams[size];
    if (!team) team = std::make_shared<Team>(size);
    return team;
  }

  void set_width(uint32_t threads_at_work) {
    if (width == threads_at_work) return;
    width = threads_at_work;
    wake_all(width);
  }

  void run(const Loop& next, int64_t count) {
    while (threads.size() + 1 < width) {
      const int thread = static_cast<int>(threads.size()) + 1;
      threads.push_back(start_thread([this, thread] { serve(thread); }));
    }
    loop = next;
    unfinished.store(count, std::memory_order_relaxed);
    const int64_t sharers = std::min<int64_t>(count, width);
    for (int64_t i = 0; i < sharers; ++i) {
      shares[i].assign(count * i / sharers, count * (i + 1) / sharers);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);  // a thread sees its share or is woken
    if (sleepers > 0) wake();

    work(0);
    while (!spin_until([&] { return unfinished == 0; })) std::this_thread::yield();
    if (!failed) return;
    failed = false;
    std::rethrow_exception(std::exchange(error, nullptr));
  }

  void work(int thread) {
    drain(shares[thread], true, thread);
    for (size_t i = 1; i < shares.size(); ++i) {
      if (shares[thread].has_tasks()) return;  // the next loop has begun
      drain(shares[(thread + i) % shares.size()], false, thread);
    }
  }

  void drain(Share& share, bool own, int thread) {
    int64_t done = 0;
    for (int64_t task = share.take(own); task >= 0; task = share.take(own), ++done) {
      if (done == 0 && thread > 0) {
        Denormals::set(loop.flushes_denormals);
        move_to_seat(loop.seat);
      }
      try {
        loop.function(loop.closure, loop.first + task, thread);
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
    }
    if (done > 0) unfinished -= done;
  }

  void serve(int thread) {
    while (!stopping) {
      if (const uint32_t now = width; std::cmp_greater_equal(thread, now)) {
        sleep_while(width, now);
        continue;
      }
      wait_for_task(thread);
      work(thread);
    }
  }

  void wait_for_task(int thread) {
    const auto called = [&] {
      return shares[thread].has_tasks() || stopping || std::cmp_greater_equal(thread, width.load());
    };
    if (spin_until(called)) return;
    const auto bedtime = std::chrono::steady_clock::now() + kTimeBeforeSleep;
    while (std::chrono::steady_clock::now() < bedtime) {
      std::this_thread::yield();
      if (spin_until(called)) return;
    }
    const uint32_t rings = alarm;
    ++sleepers;
    if (!called()) sleep_while(alarm, rings);
  }

  void wake() {
    sleepers = 0;
    ++alarm;
    wake_all(alarm);
  }

  /// In a later child its threads are gone, and it can be neither used nor destroyed.
  const uint32_t forks = fork_count();
  std::vector<Share> shares;
  std::vector<std::shared_ptr<void>> threads;
  std::atomic<bool> stopping = false;
  std::atomic<uint32_t> width = 1;
  std::atomic<int> sleepers = 0;
  std::atomic<uint32_t> alarm = 0;  // how often it has rung
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  alignas(kCacheLinePair) Loop loop;
  alignas(kCacheLinePair) std::atomic<int64_t> unfinished = 0;
};

ThreadPool::ThreadPool(int threads)
    : size_(threads > 0 ? threads : available_cores()), width_(size_) {}

ThreadPool::~ThreadPool() {
  if (team_ && team_->forks != fork_count()) abandon(std::move(team_));
}

void ThreadPool::run(int64_t count, const void* closure, Function function) {
  if (width_ == 1 || count <= 1) {
    for (int64_t task = 0; task < count; ++task) function(closure, task, 0);
    return;
  }
  if (team_ && team_->forks != fork_count()) abandon(std::move(team_));
  if (!team_) team_ = Team::of(size_);
  team_->set_width(width_);
  for (int64_t first = 0; first < count; first += Share::kMaxTasks) {
    team_->run({closure, function, first, Denormals::are_flushed(), current_seat()},
               std::min(count - first, Share::kMaxTasks));
  }
}

}  // namespace sanderling
