#include "providers/cpu/workspace.h"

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

void run_once(Kernel& kernel, std::span<std::byte* const> operands,
              std::span<std::byte* const> results, std::vector<Tensor>* keep) {
  Workspace workspace(1, nullptr);
  workspace.make_room_for(kernel);
  Call call = workspace.call(operands, results);
  call.keep = keep;
  kernel.run(call);
}

}  // namespace sanderling::cpu
