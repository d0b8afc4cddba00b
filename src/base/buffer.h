// The memory behind tensors.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/task.h"
#include "sanderling/tensor.h"

namespace sanderling {

class DeviceMemory;
class Prefix;

/// Bytes on the host (`host` is set) or on a device (`memory` is set; its provider subclasses
/// this).
class Buffer {
 public:
  virtual ~Buffer() = default;

  size_t size = 0;
  std::byte* host = nullptr;
  std::shared_ptr<DeviceMemory> memory;
  std::shared_ptr<const void> owner;  // keeps `host`, and any strings it points to, alive
  bool borrowed = false;              // the bytes are someone else's
  /// If set, it has no bytes of its own: see prefix.h.
  std::shared_ptr<Prefix> prefix;
};

/// The memory of one device that is not the CPU. Its work happens in the order it was asked for.
class DeviceMemory {
 public:
  struct Download {
    const Buffer* from;
    std::span<std::byte> to;
  };

  virtual ~DeviceMemory() = default;
  virtual Device device() const = 0;
  /// From the pool, to which it returns when released.
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) = 0;
  /// `from` may change as soon as this returns.
  virtual void upload(std::span<const std::byte> from, const Buffer& to) = 0;
  /// Closes the gaps between rows that start `pitch` apart. Both sizes are multiples of 4,
  /// unless there is one row and the device has addresses.
  virtual void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                         size_t pitch) = 0;
  /// Submits all queued work, waits for it, and reads these back in one trip (there may be none).
  /// Throws what that work failed with.
  virtual Task<> finish(std::span<const Download> downloads) = 0;

  /// Whether callers can reach its memory by address, and so can write to a tensor in it.
  virtual bool has_addresses() const { return false; }
  /// A buffer over the caller's memory, and the reverse. They throw if there are no addresses.
  virtual std::shared_ptr<Buffer> buffer_at(void* address, size_t bytes);
  virtual std::byte* address_of(const Buffer& buffer) const;

  /// Held by a public entry point for as long as it uses the device.
  std::recursive_mutex turn;
};

/// No tensor is larger, so that sizes and offsets never overflow.
constexpr int64_t kMaxTensorBytes = int64_t{1} << 40;

/// Both throw on a negative length or a size past the limit.
int64_t element_count(std::span<const int64_t> shape);
size_t byte_count(DType type, std::span<const int64_t> shape);

/// Uninitialised, and aligned for any vector.
std::shared_ptr<Buffer> allocate_host(size_t bytes);
Tensor uninitialized_tensor(DType type, std::vector<int64_t> shape);

/// "[2, 3]"
std::string describe(std::span<const int64_t> shape);

struct TensorAccess {
  static Tensor make(DType type, std::vector<int64_t> shape, std::shared_ptr<Buffer> buffer);
  static const std::shared_ptr<Buffer>& buffer(const Tensor& tensor) { return tensor.buffer_; }
};

/// None, one, or those of a sequence.
std::span<Tensor> tensors_in(AnyValue& value);

/// The tensor itself if it is dense and on the host, else a copy that is.
Task<Tensor> to_host(Tensor tensor);
/// Queues a copy of a tensor that is on the host.
Tensor to_device(const Tensor& tensor, DeviceMemory& memory);

}  // namespace sanderling
