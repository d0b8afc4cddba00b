// The members of Tensor that reach a device.
#include "session/native/device_tensors.h"

#include <algorithm>

#include "base/fork.h"
#include "base/prefix.h"
#include "providers/cuda/provider.h"
#include "providers/webgpu/native/devices.h"
#include "sanderling/process.h"

namespace sanderling {
namespace {

std::shared_ptr<DeviceMemory> memory_of(Device device) {
  if (device.kind == DeviceKind::WebGpu) return webgpu::memory_of(device.index);
  if (device.kind == DeviceKind::Cuda) return cuda::memory_of(device.index);
  if (device.kind == DeviceKind::WebNN) {
    fail(ErrorCode::ProviderUnavailable, "only browsers have WebNN");
  }
  fail(ErrorCode::InvalidArgument, "there is no CPU with index {}", device.index);
}

std::unique_ptr<Queue> queue_on(DeviceMemory& memory) {
  claim_driver(memory.device().kind);
  return memory.open_queue();
}

void require_elements(const Tensor& tensor) {
  if (!tensor) fail(ErrorCode::InvalidArgument, "the tensor is default-constructed or moved from");
}

}  // namespace

bool grows_on_device(const Tensor& tensor) {
  const Buffer& buffer = *TensorAccess::buffer(tensor);
  return buffer.prefix && buffer.memory;
}

Tensor dense_on_device(const Tensor& tensor) {
  const Buffer& buffer = *TensorAccess::buffer(tensor);
  const std::unique_ptr<Queue> queue = queue_on(*buffer.memory);
  queue->heed(buffer);
  Tensor whole = dense(tensor, queue.get());
  queue->finish({}).get();
  return whole;
}

void store_on_device(const Tensor& source, const Tensor& target, bool waits) {
  const Buffer& from = *TensorAccess::buffer(source);
  Buffer& to = *TensorAccess::buffer(target);
  const std::unique_ptr<Queue> queue = queue_on(*to.memory);
  if (from.memory) {
    const size_t count = byte_count(source.dtype(), source.shape());
    queue->heed(from);
    queue->copy_rows(*TensorAccess::buffer(dense(source, queue.get())), to, 1, count, count);
  } else {
    queue->upload(source.bytes(), to);
  }
  if (waits) {
    to.verdict = from.verdict;  // for if the wait throws
    queue->finish({}).get();
  }
  to.verdict = waits ? nullptr : queue->submit().get();
}

void synchronize(Device device) {
  if (device.kind == DeviceKind::Cuda) cuda::synchronize(device.index);
}

Tensor Tensor::to(Device target) const {
  require_elements(*this);
  if (device() == target) return *this;
  if (buffer_->memory) return to_host(*this, queue_on(*buffer_->memory).get()).get().to(target);
  const std::unique_ptr<Queue> queue = queue_on(*memory_of(target));
  Tensor copy = to_device(*this, *queue);
  queue->finish({}).get();
  return copy;
}

void Tensor::wait() const {
  require_elements(*this);
  if (!buffer_->memory) return;
  const std::unique_ptr<Queue> queue = queue_on(*buffer_->memory);
  queue->heed(*buffer_);
  queue->finish({}).get();
}

Tensor Tensor::view_of(DType type, std::vector<int64_t> shape, Device device, void* address,
                       std::shared_ptr<const void> owner) {
  const size_t bytes = byte_count(type, shape);
  if (!address && bytes > 0) fail(ErrorCode::InvalidArgument, "a tensor's address is null");
  if (device == Device{}) {
    return view_of(type, std::move(shape), {static_cast<std::byte*>(address), bytes},
                   std::move(owner));
  }
  if (type == DType::String) fail(ErrorCode::InvalidArgument, "strings stay on the CPU");
  std::shared_ptr<Buffer> buffer = memory_of(device)->buffer_at(address, bytes);
  buffer->owner = std::move(owner);
  return TensorAccess::make(type, std::move(shape), std::move(buffer));
}

std::shared_ptr<void> Tensor::address() const {
  require_elements(*this);
  if (!buffer_->memory) return {buffer_, bytes().data()};
  const Tensor whole = dense_on_device(*this);
  return {whole.buffer_, buffer_->memory->address_of(*whole.buffer_)};
}

void Tensor::assign(const Tensor& source) const {
  require_elements(source);
  require_elements(*this);
  if (dtype_ == DType::String || grows_on_device(*this)) {
    fail(ErrorCode::InvalidArgument, "strings and a cache that can grow cannot be assigned to");
  }
  if (source.dtype() != dtype_ || source.shape() != shape_) {
    fail(ErrorCode::InvalidArgument, "cannot store {}{} in {}{}", name_of(source.dtype()),
         describe(source.shape()), name_of(dtype_), describe(shape_));
  }
  if (source.buffer_ == buffer_) return;
  const Tensor ready = source.buffer_->memory == buffer_->memory ? source : source.to({});
  if (buffer_->memory) return store_on_device(ready, *this, true);
  std::ranges::copy(ready.bytes(), bytes().begin());
}

}  // namespace sanderling
