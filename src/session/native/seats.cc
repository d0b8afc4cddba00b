#include "session/native/seats.h"

#include <bit>

#include "base/fail.h"
#include "base/threads.h"

namespace sanderling {
namespace {

using namespace std::chrono_literals;

/// To warm a seat again costs a bind, and no compile.
constexpr auto kIdleTime = 2s;
constexpr auto kTimeBetweenSweeps = 500ms;
constexpr auto kLimitTime = 60s;
/// Nothing tells us when a flag is set.
constexpr auto kTimeBetweenLooks = 1ms;

int lowest_of(Seats::Set seats) { return std::countr_zero(seats.to_ullong()); }

}  // namespace

Seats::Seats(int count, std::function<void()> vacate) : count_(count), vacate_(std::move(vacate)) {}

Seats::~Seats() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  closing_.notify_all();
  sweeper_.reset();
}

Seats::Ticket Seats::take_one(const std::atomic<bool>* cancel) { return take(false, cancel); }
Seats::Ticket Seats::take_all(const std::atomic<bool>* cancel) { return take(true, cancel); }

/// Empty if they are not to be had.
Seats::Set Seats::find_free(bool all) {
  if (all) return taken_.none() ? ~Set() : Set();
  if (limit_ < count_ && Clock::now() > limit_ends_) limit_ = count_;
  const int seat = lowest_of(~taken_);
  return seat < limit_ ? Set().set(seat) : Set();
}

Seats::Ticket Seats::take(bool all, const std::atomic<bool>* cancel) {
  std::unique_lock lock(mutex_);
  Set given = waiters_.empty() ? find_free(all) : Set();
  taken_ |= given;
  if (given.none()) {
    Waiter waiter{all};
    waiters_.push_back(&waiter);
    while (waiter.given.none()) {
      if (!cancel) {
        waiter.admitted.wait(lock);
      } else if (*cancel) {
        waiters_.remove(&waiter);
        admit();
        fail(ErrorCode::Cancelled, "the run was cancelled");
      } else {
        waiter.admitted.wait_for(lock, kTimeBetweenLooks);
      }
    }
    given = waiter.given;
  }
  const int seat = lowest_of(given);
  warm_.set(seat);
  return {*this, given, seat};
}

void Seats::admit() {
  while (!waiters_.empty()) {
    Waiter& first = *waiters_.front();
    first.given = find_free(first.wants_all);
    if (first.given.none()) return;
    taken_ |= first.given;
    waiters_.pop_front();
    first.admitted.notify_one();
  }
}

void Seats::give_back(Set held) {
  const std::lock_guard lock(mutex_);
  taken_ &= ~held;
  admit();
  const int seat = lowest_of(held);
  if (seat == 0) return;
  idle_since_[seat] = Clock::now();
  if (is_sweeping_) return;
  try {
    sweeper_ = start_thread([this] { sweep(); });
    is_sweeping_ = true;
  } catch (const std::system_error&) {
    // The process may start no more threads. The seat stays warm, and the next run tries again.
  }
}

void Seats::sweep() {
  std::unique_lock lock(mutex_);
  while (warm_.count() > 1 &&
         !closing_.wait_for(lock, kTimeBetweenSweeps, [&] { return is_closing_; })) {
    for (int seat = 1; seat < count_; ++seat) {
      if (!warm_[seat] || taken_[seat] || Clock::now() - idle_since_[seat] < kIdleTime) continue;
      taken_.set(seat);
      lock.unlock();
      const InSeat in_seat(seat);
      vacate_();
      lock.lock();
      warm_.reset(seat);
      taken_.reset(seat);
      admit();
    }
  }
  is_sweeping_ = false;
}

int Seats::warm_count() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(warm_.count());
}

void Seats::vacate_others() {
  for (int seat = 1; seat < count_; ++seat) {
    const InSeat in_seat(seat);
    vacate_();
  }
  const std::lock_guard lock(mutex_);
  warm_ = 1;
}

void Seats::limit_for_now(int count) {
  const std::lock_guard lock(mutex_);
  limit_ = count;
  limit_ends_ = Clock::now() + kLimitTime;
}

}  // namespace sanderling
