#include "base/buffer.h"

#include <algorithm>
#include <cstdlib>

#include "base/memory.h"
#include "base/scalar.h"

namespace sanderling {

int64_t element_count(std::span<const int64_t> shape) {
  // Empty tensors are held to the limit too, so that no product of some of their lengths overflows.
  int64_t count = 1;
  for (const int64_t length : shape) {
    if (length < 0) {
      fail(ErrorCode::InvalidArgument, "shape {} has a negative length", describe(shape));
    }
    if (length > kMaxTensorBytes / count) {
      fail(ErrorCode::OutOfMemory, "a tensor of shape {} is past the limit of 1 TiB",
           describe(shape));
    }
    count *= std::max<int64_t>(length, 1);
  }
  return std::ranges::count(shape, 0) ? 0 : count;
}

size_t byte_count(DType type, std::span<const int64_t> shape) {
  if (!is_known(type)) {
    fail(ErrorCode::InvalidArgument, "{} is not an element type", static_cast<int>(type));
  }
  const uint64_t bytes = static_cast<uint64_t>(element_count(shape)) * size_of(type);
  if (bytes > std::min<uint64_t>(kMaxTensorBytes, PTRDIFF_MAX)) {
    fail(ErrorCode::OutOfMemory, "a tensor {}{} is past the limit of {}", name_of(type),
         describe(shape), PTRDIFF_MAX < kMaxTensorBytes ? "2 GiB" : "1 TiB");
  }
  return static_cast<size_t>(bytes);
}

std::shared_ptr<Buffer> allocate_host(size_t bytes) {
  // Not an aligned new: glibc cannot reuse the hole that one leaves for the next of its size.
  constexpr size_t kAlignment = 64;
  auto release = [charge = charge_host_memory(bytes)](void* block) { std::free(block); };
  const std::shared_ptr<void> owner(std::malloc(bytes + kAlignment), std::move(release));
  if (!owner) fail(ErrorCode::OutOfMemory, "could not allocate {} bytes", bytes);
  auto buffer = std::make_shared<Buffer>();
  buffer->size = bytes;
  buffer->host = static_cast<std::byte*>(owner.get());
  buffer->host += -reinterpret_cast<uintptr_t>(buffer->host) % kAlignment;
  buffer->owner = owner;
  return buffer;
}

Tensor uninitialized_tensor(DType type, std::vector<int64_t> shape) {
  auto buffer = allocate_host(byte_count(type, shape));
  return TensorAccess::make(type, std::move(shape), std::move(buffer));
}

std::string describe(std::span<const int64_t> shape) {
  std::string lengths;
  for (const int64_t length : shape) lengths += text("{}{}", lengths.empty() ? "" : ", ", length);
  return "[" + lengths + "]";
}

Tensor TensorAccess::make(DType type, std::vector<int64_t> shape, std::shared_ptr<Buffer> buffer) {
  Tensor tensor;
  tensor.dtype_ = type;
  tensor.shape_ = std::move(shape);
  tensor.buffer_ = std::move(buffer);
  return tensor;
}

std::span<Tensor> tensors_in(AnyValue& value) {
  if (auto* tensor = std::get_if<Tensor>(&value)) return {tensor, 1};
  if (auto* sequence = std::get_if<std::vector<Tensor>>(&value)) return *sequence;
  return {};
}

}  // namespace sanderling
