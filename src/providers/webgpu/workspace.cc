#include "providers/webgpu/workspace.h"

namespace sanderling::webgpu {

void Workspace::allocate(std::vector<Block> blocks) {
  for (Block& block : blocks) block.bytes = padded_size(block.bytes);
  const SlotPlan plan = plan_slots(blocks);

  release();
  buffers_ = std::make_shared<std::vector<std::shared_ptr<GpuBuffer>>>();
  for (const size_t bytes : plan.slot_bytes) {
    buffers_->push_back(queue_.create_buffer(bytes));
    queue_.counters.plan_bytes += buffers_->back()->size;
  }
  for (const int slot : plan.slots) of_blocks_.push_back((*buffers_)[slot].get());
}

void Workspace::release() {
  of_blocks_.clear();
  if (!buffers_) return;
  for (const auto& buffer : *buffers_) queue_.counters.plan_bytes -= buffer->size;
  buffers_.reset();
}

}  // namespace sanderling::webgpu
