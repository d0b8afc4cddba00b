#include "session/native/seats.h"

#include <gmock/gmock.h>

#include <future>

#include "api/expect_error.h"

namespace sanderling {
namespace {

using namespace std::chrono_literals;

/// The seat that another thread gets.
std::future<int> ask(Seats& seats, const std::atomic<bool>* cancel = nullptr) {
  return std::async(std::launch::async, [&seats, cancel] {
    const Seats::Ticket ticket = seats.take_one(cancel);
    return current_seat();
  });
}

bool is_waiting(const std::future<int>& answer) {
  return answer.wait_for(20ms) == std::future_status::timeout;
}

TEST(Seats, GivesTheLowestFreeOneAndNoMoreThanItHas) {
  Seats seats(2, [] {});
  EXPECT_EQ(ask(seats).get(), 0);
  const Seats::Ticket first = seats.take_one(nullptr);
  EXPECT_EQ(ask(seats).get(), 1);
  std::future<int> third;
  {
    const Seats::Ticket second = seats.take_one(nullptr);
    EXPECT_EQ(current_seat(), 1);
    third = ask(seats);
    EXPECT_TRUE(is_waiting(third));
  }
  EXPECT_EQ(current_seat(), 0);
  EXPECT_EQ(third.get(), 1);
}

TEST(Seats, AWaiterLeavesWhenItIsCancelled) {
  Seats seats(3, [] {});
  const Seats::Ticket all = seats.take_all(nullptr);
  std::atomic<bool> cancel = false;
  std::future<int> waiter = ask(seats, &cancel);
  EXPECT_TRUE(is_waiting(waiter));
  cancel = true;
  expect_error(ErrorCode::Cancelled, "cancel", [&] { waiter.get(); });
}

TEST(Seats, AnIdleOneIsVacatedButNeverTheFirst) {
  std::promise<int> vacated;
  Seats seats(2, [&] { vacated.set_value(current_seat()); });
  {
    const Seats::Ticket first = seats.take_one(nullptr);
    ask(seats).get();
  }
  EXPECT_EQ(vacated.get_future().get(), 1);
  const Seats::Ticket all = seats.take_all(nullptr);
  EXPECT_EQ(seats.warm_count(), 1);
}

}  // namespace
}  // namespace sanderling
