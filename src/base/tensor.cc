#include "sanderling/tensor.h"

#include <algorithm>

#include "base/prefix.h"
#include "base/scalar.h"
#include "base/string_tensors.h"

namespace sanderling {
namespace {

void check_bytes(DType type, std::span<const int64_t> shape, size_t given) {
  if (type == DType::String) {
    fail(ErrorCode::InvalidArgument, "a string tensor is made from strings, not from bytes");
  }
  if (const size_t needed = byte_count(type, shape); needed != given) {
    fail(ErrorCode::InvalidArgument, "a tensor {}{} takes {} bytes, but {} were given",
         name_of(type), describe(shape), needed, given);
  }
}

}  // namespace

const char* name_of(DeviceKind kind) {
  constexpr const char* kNames[] = {"cpu", "webgpu", "webnn", "cuda"};
  return kNames[static_cast<int>(kind)];
}

Tensor::Tensor(DType type, std::vector<int64_t> shape)
    : Tensor(uninitialized_tensor(type, std::move(shape))) {
  std::ranges::fill(bytes(), std::byte{0});
}

Tensor::Tensor(std::vector<std::string> strings, std::vector<int64_t> shape) {
  if (element_count(shape) != std::ssize(strings)) {
    fail(ErrorCode::InvalidArgument, "shape {} does not hold {} strings", describe(shape),
         strings.size());
  }
  uint64_t characters = 0;
  for (const std::string& string : strings) characters += string.size();
  *this =
      make_strings(std::move(shape), characters, [&](size_t i) { return std::move(strings[i]); });
}

Tensor Tensor::copy_of(DType type, std::vector<int64_t> shape, std::span<const std::byte> bytes) {
  check_bytes(type, shape, bytes.size());
  Tensor tensor = uninitialized_tensor(type, std::move(shape));
  std::ranges::copy(bytes, tensor.bytes().begin());
  return tensor;
}

Tensor Tensor::view_of(DType type, std::vector<int64_t> shape, std::span<std::byte> bytes,
                       std::shared_ptr<const void> owner) {
  check_bytes(type, shape, bytes.size());
  if (reinterpret_cast<uintptr_t>(bytes.data()) % size_of(type) != 0) {
    fail(ErrorCode::InvalidArgument, "memory for {} elements must be aligned to {} bytes",
         name_of(type), size_of(type));
  }
  auto buffer = std::make_shared<Buffer>();
  buffer->size = bytes.size();
  buffer->host = bytes.data();
  buffer->owner = std::move(owner);
  buffer->is_view = buffer->is_callers_array = true;
  return TensorAccess::make(type, std::move(shape), std::move(buffer));
}

int64_t Tensor::size() const { return buffer_ ? element_count(shape_) : 0; }

Device Tensor::device() const {
  return buffer_ && buffer_->memory ? buffer_->memory->device() : Device{};
}

void* Tensor::checked_data(DType expected) const {
  if (!buffer_) fail(ErrorCode::InvalidArgument, "the tensor is default-constructed or moved from");
  if (buffer_->memory) {
    fail(ErrorCode::InvalidArgument, "the tensor is on {}: copy it to the CPU to read it",
         name_of(device().kind));
  }
  if (expected != dtype_) {
    fail(ErrorCode::InvalidArgument, "the tensor holds {}, not {}", name_of(dtype_),
         name_of(expected));
  }
  return buffer_->prefix ? buffer_->prefix->dense()->host : buffer_->host;
}

std::span<std::byte> Tensor::bytes() const {
  return {static_cast<std::byte*>(checked_data(dtype_)), byte_count(dtype_, shape_)};
}

std::vector<std::string> Tensor::strings() const {
  checked_data(DType::String);
  const StringViews views(*this);
  std::vector<std::string> strings(views.size());
  for (size_t i = 0; i < strings.size(); ++i) strings[i] = views[i];
  return strings;
}

}  // namespace sanderling
