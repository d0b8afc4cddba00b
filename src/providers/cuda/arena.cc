#include "providers/cuda/arena.h"

namespace sanderling::cuda {

/// What cuBLASLt asks of a workspace.
constexpr size_t kBlockAlignment = 256;

void Arena::allocate(const std::vector<Block>& blocks) {
  ArenaPlan plan = plan_arena(blocks, kBlockAlignment);
  release();
  buffer_ = queue_.allocate_lasting(plan.bytes);
  offsets_ = std::move(plan.offsets);
  queue_.counters.plan_bytes += buffer_->size;
}

void Arena::release() {
  if (buffer_) queue_.counters.plan_bytes -= buffer_->size;
  buffer_.reset();
}

}  // namespace sanderling::cuda
