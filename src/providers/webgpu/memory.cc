#include "providers/webgpu/memory.h"

#include "base/fork.h"
#include "providers/webgpu/queue.h"

namespace sanderling::webgpu {
namespace {

struct Wrapper : Buffer {
  ~Wrapper() override {
    if (is_inherited(DeviceKind::WebGpu)) {
      abandon(std::pair(std::move(on_gpu), std::move(memory)));
    } else if (is_pooled) {
      static_cast<GpuMemory&>(*memory).pool().give_back(std::move(on_gpu));
    }
  }
  std::shared_ptr<GpuBuffer> on_gpu;
  bool is_pooled = false;
};

}  // namespace

GpuMemory::GpuMemory(std::unique_ptr<Gpu> gpu, int adapter)
    : gpu_(std::move(gpu)), adapter_(adapter), pool_(*gpu_) {}

std::unique_ptr<Queue> GpuMemory::open_queue(Counters& counters) {
  return std::make_unique<GpuQueue>(*this, counters);
}

std::shared_ptr<Buffer> GpuMemory::wrap(std::shared_ptr<GpuBuffer> on_gpu, size_t bytes) {
  auto buffer = std::make_shared<Wrapper>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->on_gpu = std::move(on_gpu);
  return buffer;
}

void GpuMemory::set_pooled(Buffer& buffer, bool pooled) {
  if (!buffer.prefix) static_cast<Wrapper&>(buffer).is_pooled = pooled;
}

const std::shared_ptr<GpuBuffer>& GpuMemory::buffer_of(const Buffer& buffer) const {
  if (buffer.memory.get() != this) {
    fail(ErrorCode::InvalidArgument, "a tensor belongs to another WebGPU device");
  }
  if (buffer.prefix) fail(ErrorCode::Internal, "a cache was not made dense");
  return static_cast<const Wrapper&>(buffer).on_gpu;
}

}  // namespace sanderling::webgpu
