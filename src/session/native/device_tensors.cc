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

std::unique_lock<std::recursive_mutex> hold(DeviceMemory& memory) {
  claim_driver(memory.device().kind);
  return std::unique_lock(memory.turn);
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
  DeviceMemory& memory = *TensorAccess::buffer(tensor)->memory;
  const auto turn = hold(memory);
  Tensor whole = dense(tensor);
  memory.finish({}).get();
  return whole;
}

void synchronize(Device device) {
  if (device.kind == DeviceKind::Cuda) cuda::synchronize(device.index);
}

Tensor Tensor::to(Device target) const {
  require_elements(*this);
  if (device() == target) return *this;
  if (buffer_->memory) {
    auto turn = hold(*buffer_->memory);
    const Tensor on_host = to_host(*this).get();
    turn.unlock();
    return on_host.to(target);
  }
  const std::shared_ptr<DeviceMemory> memory = memory_of(target);
  const auto turn = hold(*memory);
  Tensor copy = to_device(*this, *memory);
  memory->finish({}).get();
  return copy;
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
  const size_t count = byte_count(dtype_, shape_);
  if (!buffer_->memory) return void(std::copy_n(ready.bytes().data(), count, bytes().data()));
  DeviceMemory& memory = *buffer_->memory;
  const auto turn = hold(memory);
  if (ready.buffer_->memory) {
    const size_t padded = memory.has_addresses() ? count : (count + 3) / 4 * 4;
    memory.copy_rows(*dense(ready).buffer_, *buffer_, 1, padded, padded);
  } else {
    memory.upload(ready.bytes(), *buffer_);
  }
  memory.finish({}).get();
}

}  // namespace sanderling
