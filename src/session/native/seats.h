// Hands a session's seats (base/seat.h) to its threads.
#pragma once

#include <bitset>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "base/seat.h"

namespace sanderling {

/// A thread gets the lowest free seat, so the others fall idle as traffic drops, and are vacated.
/// With none free, threads wait in the order they came.
class Seats {
 public:
  using Set = std::bitset<kMostSeats>;

  /// Seats that a thread holds. It works in the lowest.
  class Ticket {
   public:
    Ticket(Seats& seats, Set held, int seat) : seats_(seats), held_(held), in_seat_(seat) {}
    Ticket(const Ticket&) = delete;
    ~Ticket() { seats_.give_back(held_); }

   private:
    Seats& seats_;
    Set held_;
    InSeat in_seat_;
  };

  /// `vacate` is called in a seat, to free what is kept for it.
  Seats(int count, std::function<void()> vacate);
  Seats(const Seats&) = delete;
  ~Seats();

  /// Both throw Cancelled as soon as the flag, which may be null, is set.
  Ticket take_one(const std::atomic<bool>* cancel);
  Ticket take_all(const std::atomic<bool>* cancel);

  /// How many hold memory, or are in use.
  int warm_count();
  /// For the holder of all: vacates each but the first.
  void vacate_others();
  /// Hands out no more than so many, for a while.
  void limit_for_now(int count);

 private:
  using Clock = std::chrono::steady_clock;
  struct Waiter {
    bool wants_all;
    Set given;
    std::condition_variable admitted;
  };

  Ticket take(bool all, const std::atomic<bool>* cancel);
  void give_back(Set held);
  Set find_free(bool all);
  void admit();
  void sweep();

  const int count_;
  const std::function<void()> vacate_;

  std::mutex mutex_;  // for all that follows
  Set taken_, warm_ = 1;
  std::array<Clock::time_point, kMostSeats> idle_since_;
  std::list<Waiter*> waiters_;
  int limit_ = count_;
  Clock::time_point limit_ends_;

  /// It runs only while a seat but the first is warm.
  std::shared_ptr<void> sweeper_;
  bool is_sweeping_ = false, is_closing_ = false;
  std::condition_variable closing_;
};

}  // namespace sanderling
