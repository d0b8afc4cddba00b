#include "providers/cpu/workspace.h"

#include <utility>

#include "base/seat.h"
#include "runtime/memory_plan.h"

namespace sanderling::cpu {

bool Workspace::make_room_for(const Kernel& kernel) {
  const auto grown = [](int64_t held, int64_t needed) {
    return needed <= held ? held
                          : round_up(static_cast<int64_t>(with_headroom(needed)), 2 * kAlignment);
  };
  const int64_t shared = grown(shared_bytes_, kernel.shared_scratch.bytes);
  const int64_t each = grown(thread_bytes_, kernel.thread_scratch.bytes);
  const bool grew = scratch_.reserve(shared + each * pool.size());
  shared_bytes_ = shared;
  thread_bytes_ = each;
  return grew;
}

Call Workspace::call(std::span<std::byte* const> operands, std::span<std::byte* const> results) {
  scratch_.reserve(shared_bytes_ + thread_bytes_ * pool.size());  // a failure to grow released it
  return {operands,     results, &pool, scratch_.data(), scratch_.data() + shared_bytes_,
          thread_bytes_};
}

void Workspace::share_threads(int seats) {
  // A seat that is between two runs will be back before a sleeping thread has woken.
  constexpr auto kPatience = std::chrono::milliseconds(2);
  if (pool.size() == 1) return;
  // So many have run at once. It also keeps the later seats from starting many threads.
  seats = std::max(seats, current_seat() + 1);
  if (seats < seats_) {
    const auto now = std::chrono::steady_clock::now();
    if (!fewer_since_) fewer_since_ = now;
    if (now - *fewer_since_ < kPatience) return;
  }
  fewer_since_.reset();
  if (std::exchange(seats_, seats) == seats) return;
  const bool has_one_more = current_seat() < pool.size() % seats;
  pool.set_width(std::max(pool.size() / seats + (has_one_more ? 1 : 0), 1));
}

void run_once(Kernel& kernel, std::span<std::byte* const> operands,
              std::span<std::byte* const> results, std::vector<Tensor>* keep) {
  Workspace workspace(1, nullptr);
  workspace.make_room_for(kernel);
  Call call = workspace.call(operands, results);
  call.keep = keep;
  kernel.run(call);
}

}  // namespace sanderling::cpu
