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

/// Can tell whether work that nobody has waited for has failed. Only its device's queues read it.
struct Verdict {
  virtual ~Verdict() = default;
};

/// Bytes on the host (`host` is set) or on a device (`memory` is set; its provider subclasses
/// this).
class Buffer {
 public:
  virtual ~Buffer() = default;

  size_t size = 0;
  std::byte* host = nullptr;
  std::shared_ptr<DeviceMemory> memory;
  std::shared_ptr<const void> owner;  // keeps `host`, and any strings it points to, alive
  /// Someone else can reach the bytes, so no output may share them.
  bool is_view = false;
  /// It is or stands for an array of the caller's, who will want what grows from it as one too.
  bool is_callers_array = false;
  /// Its bytes are on the host but out of our reach, as those of a JavaScript array are.
  bool is_foreign = false;
  /// If set, it has no bytes of its own: see prefix.h.
  std::shared_ptr<Prefix> prefix;
  /// Set if the run that wrote it did not wait, and may have failed.
  std::shared_ptr<const Verdict> verdict;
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

}  // namespace sanderling
