#include "providers/cuda/arena.h"

#include "providers/cuda/kernel.h"

namespace sanderling::cuda {

/// What cuBLASLt asks of a workspace.
constexpr size_t kBlockAlignment = 256;

Arena::Arena(const Region& region, std::span<const Batch> batches, Gpu& gpu, Statistics& statistics)
    : rooms_(region, batches, kMostTensorBytes), gpu_(gpu), statistics_(statistics) {}

bool Arena::fit(std::span<const std::span<const Dim>> scratch_bytes) {
  if (!rooms_.fit(scratch_bytes)) return false;
  ArenaPlan plan = plan_arena(rooms_.blocks(), kBlockAlignment);
  release();
  try {
    buffer_ = gpu_.allocate(plan.bytes);
  } catch (...) {
    rooms_.clear();
    throw;
  }
  offsets_ = std::move(plan.offsets);
  statistics_.plan_bytes += buffer_->size;
  ++statistics_.buffers;
  return true;
}

void Arena::release() {
  if (buffer_) statistics_.plan_bytes -= buffer_->size;
  buffer_.reset();
}

}  // namespace sanderling::cuda
