// The runs of a session go side by side, each in a numbered seat. All that a run changes is kept
// for its seat, and all else is shared. session/native/seats.h hands the seats out.
#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace sanderling {

/// In a browser a session's runs go in order.
#ifdef __wasm__
constexpr int kMostSeats = 1;
#else
constexpr int kMostSeats = 64;
#endif
/// For jobs in the background, which use only its symbols. In a browser they borrow the one seat.
constexpr int kBackgroundSeat = kMostSeats == 1 ? 0 : kMostSeats;

namespace detail {

/// Until a thread takes another seat than the first, none has to look up its own.
extern std::atomic<bool> other_seats_were_taken;
int seat_of_thread();
void set_seat_of_thread(int seat);

}  // namespace detail

/// That of the run which this thread works for; zero outside any.
inline int current_seat() {
  if constexpr (kMostSeats > 1) {
    if (detail::other_seats_were_taken.load(std::memory_order_relaxed)) {
      return detail::seat_of_thread();
    }
  }
  return 0;
}

inline void move_to_seat([[maybe_unused]] int seat) {
  if constexpr (kMostSeats > 1) {
    if (seat != current_seat()) detail::set_seat_of_thread(seat);
  }
}

/// While it lives, the thread works in this seat.
class InSeat {
 public:
  explicit InSeat(int seat) { move_to_seat(seat); }
  InSeat(const InSeat&) = delete;
  ~InSeat() { move_to_seat(earlier_); }

 private:
  int earlier_ = current_seat();
};

/// An object for each seat, made when that seat first asks. It needs no lock, as a seat has one
/// holder at a time.
template <class T>
class PerSeat {
 public:
  /// The current seat's. `make` gives a unique_ptr.
  template <class Make>
  T& get(const Make& make) {
    std::unique_ptr<T>& own = objects_[current_seat()];
    if (!own) own = make();
    return *own;
  }
  /// Null if it has none.
  const T* find() const { return objects_[current_seat()].get(); }
  void vacate() { objects_[current_seat()].reset(); }

 private:
  std::array<std::unique_ptr<T>, kMostSeats> objects_;
};

}  // namespace sanderling
