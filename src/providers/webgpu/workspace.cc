#include "providers/webgpu/workspace.h"

namespace sanderling::webgpu {

bool Workspace::fit(std::span<const Kernel* const> kernels) {
  std::vector<std::span<const Dim>> scratch_bytes(kernels.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i]) scratch_bytes[i] = kernels[i]->scratch_bytes;
  }
  if (!rooms_.fit(scratch_bytes)) return false;
  try {
    allocate();
  } catch (...) {
    rooms_.clear();
    throw;
  }
  return true;
}

void Workspace::allocate() {
  std::vector<Block> blocks = rooms_.blocks();
  for (Block& block : blocks) block.bytes = padded_size(block.bytes);
  const SlotPlan plan = plan_slots(blocks);

  release();
  buffers_ = std::make_shared<std::vector<std::shared_ptr<GpuBuffer>>>();
  for (const size_t bytes : plan.slot_bytes) {
    buffers_->push_back(memory_.pool().create(bytes));
    statistics_.plan_bytes += buffers_->back()->size;
  }
  for (const int slot : plan.slots) of_blocks_.push_back((*buffers_)[slot].get());
}

void Workspace::release() {
  of_blocks_.clear();
  if (!buffers_) return;
  for (const auto& buffer : *buffers_) statistics_.plan_bytes -= buffer->size;
  buffers_.reset();
}

}  // namespace sanderling::webgpu
