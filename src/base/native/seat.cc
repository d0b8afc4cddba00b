#include "base/seat.h"

namespace sanderling::detail {
namespace {

constinit thread_local int own_seat = 0;

}  // namespace

constinit std::atomic<bool> other_seats_were_taken = false;

int seat_of_thread() { return own_seat; }

void set_seat_of_thread(int seat) {
  if (!other_seats_were_taken) other_seats_were_taken = true;
  own_seat = seat;
}

}  // namespace sanderling::detail
