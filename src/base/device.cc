#include "base/device.h"

#include "base/prefix.h"

namespace sanderling {

std::unique_ptr<Queue> DeviceMemory::open_queue() {
  static constinit Counters nobodys;
  return open_queue(nobodys);
}

std::shared_ptr<Buffer> DeviceMemory::buffer_at(void*, size_t) {
  fail(ErrorCode::InvalidArgument, "memory on {} has no addresses", name_of(device().kind));
}

std::byte* DeviceMemory::address_of(const Buffer&) const {
  fail(ErrorCode::InvalidArgument, "a tensor on {} has no address", name_of(device().kind));
}

Task<Tensor> to_host(Tensor tensor, Queue* queue) {
  const Buffer& buffer = *TensorAccess::buffer(tensor);
  if (!buffer.memory) co_return dense(tensor);
  std::unique_ptr<Queue> own;
  if (!queue || queue->memory != buffer.memory) {
    own = buffer.memory->open_queue();
    queue = own.get();
  }
  queue->heed(buffer);
  const Tensor whole = dense(tensor, queue);
  Tensor copy = uninitialized_tensor(tensor.dtype(), tensor.shape());
  const Download download{TensorAccess::buffer(whole).get(), copy.bytes()};
  co_await queue->finish({&download, 1});
  co_return copy;
}

Tensor to_device(const Tensor& tensor, Queue& queue) {
  if (tensor.dtype() == DType::String) fail(ErrorCode::InvalidArgument, "strings stay on the CPU");
  std::shared_ptr<Buffer> buffer = queue.allocate(tensor.bytes().size());
  queue.upload(tensor.bytes(), *buffer);
  return TensorAccess::make(tensor.dtype(), tensor.shape(), std::move(buffer));
}

Tensor copy_on_device(const Tensor& tensor, Queue& queue) {
  const size_t bytes = byte_count(tensor.dtype(), tensor.shape());
  std::shared_ptr<Buffer> copy = queue.allocate(bytes);
  queue.copy_rows(*TensorAccess::buffer(tensor), *copy, 1, bytes, bytes);
  return TensorAccess::make(tensor.dtype(), tensor.shape(), std::move(copy));
}

}  // namespace sanderling
