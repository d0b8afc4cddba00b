#include "providers/cuda/gpu.h"

#include "base/fork.h"
#include "base/native/budget.h"
#include "providers/cuda/constants.h"
#include "providers/cuda/queue.h"

namespace sanderling::cuda {
namespace {

/// The pool keeps this much when it is idle.
constexpr uint64_t kPooledBytes = 512 << 20;

struct GpuBuffer : Buffer {
  Address address = nullptr;
};

/// One that is ours to free.
struct Allocation : GpuBuffer {
  ~Allocation() override {
    if (!address || is_inherited(DeviceKind::Cuda)) return;
    const auto& gpu = static_cast<const Gpu&>(*memory);
    Handle popped = nullptr;
    if (driver().push_context.unchecked(gpu.context()) != 0) return;
    driver().release.unchecked(address, gpu.stream());
    driver().pop_context.unchecked(&popped);
  }
  std::shared_ptr<void> charge;  // against a memory limit
};

int device_at(int index) {
  int device = 0;
  driver().device_at(&device, index);
  return device;
}

}  // namespace

int attribute_of(int index, Driver::Attribute attribute) {
  int value = 0;
  driver().device_attribute(&value, attribute, device_at(index));
  return value;
}

int architecture_of(int index) {
  return 10 * attribute_of(index, Driver::kMajor) + attribute_of(index, Driver::kMinor);
}

Gpu::Gpu(int index)
    : index_(index),
      cores_(attribute_of(index, Driver::kCores)),
      architecture_(architecture_of(index)) {
  driver().primary_context(&context_, device_at(index));
  const Current current(context_);
  driver().create_stream(&stream_, 0);
  const Driver::PoolProperties properties{.device = index};
  driver().create_pool(&pool_, &properties);
  uint64_t threshold = kPooledBytes;
  driver().set_pool_attribute(pool_, cu::kReleaseThreshold, &threshold);
}

std::unique_ptr<Queue> Gpu::open_queue(Counters& counters) {
  return std::make_unique<GpuQueue>(*this, counters);
}

std::shared_ptr<Buffer> Gpu::allocate(size_t bytes) {
  const Current current(context_);
  auto buffer = std::make_shared<Allocation>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->charge = charge_device_memory(bytes);
  driver().allocate(&buffer->address, std::max<size_t>(bytes, 1), pool_, stream_);
  return buffer;
}

std::shared_ptr<Buffer> Gpu::buffer_at(void* address, size_t bytes) {
  auto buffer = std::make_shared<GpuBuffer>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->is_view = buffer->is_callers_array = true;
  buffer->address = static_cast<Address>(address);
  if (bytes == 0) return buffer;
  const Current current(context_);
  int owner = -1;
  driver().pointer_attribute.unchecked(&owner, cu::kPointerDevice, buffer->address);
  if (owner != index_) {
    fail(ErrorCode::InvalidArgument, "{} is not an address on CUDA device {}", address, index_);
  }
  return buffer;
}

std::byte* Gpu::address_of(const Buffer& buffer) const {
  if (buffer.memory.get() != this) fail(ErrorCode::Internal, "a tensor is on another device");
  if (buffer.prefix) fail(ErrorCode::Internal, "a cache was not made dense");
  return static_cast<const GpuBuffer&>(buffer).address;
}

void Gpu::leave() noexcept {
  if (driver().wait_for_stream.unchecked(stream_) == 0) driver().trim_pool.unchecked(pool_, 0);
}

void Gpu::synchronize() {
  const std::lock_guard no_captures(capturing);
  const Current current(context_);
  driver().wait_for_device();
}

}  // namespace sanderling::cuda
