// The work that goes to cuBLASLt and cuDNN, described in plain numbers.
#pragma once

#include <compare>
#include <mutex>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "providers/cuda/api.h"
#include "sanderling/tensor.h"

namespace sanderling::cuda {

/// Every buffer starts at a multiple of this, and no kernel needs more.
constexpr int64_t kAlignment = 16;

struct Array {
  std::vector<int64_t> shape, strides;
  int64_t alignment = kAlignment;  // of its first element, in bytes
  auto operator<=>(const Array&) const = default;
};

/// What follows a product: relu(product + residual + bias), or any part of that.
struct Ending {
  std::optional<Array> residual, bias;
  bool relu = false;
  auto operator<=>(const Ending&) const = default;
};

/// y = a b, each [batches, rows, columns]. Either of the last two strides of a and of b is 1, and
/// the last of y's. Its tensors are a, b, y, and those of the ending.
struct Gemm {
  Array a, b, y;
  Ending ending;
  bool widens = false;  // y and the ending's tensors are F32, whatever a and b are
  auto operator<=>(const Gemm&) const = default;
};

/// In cuDNN's order of axes: [batch, channels, spatial...]. Its tensors are x, w, y, and those of
/// the ending. If `transposed`, the window is that of the convolution from y to x.
struct Convolution {
  Array x, w, y;
  std::vector<int64_t> pad_before, pad_after, stride, dilation;
  bool transposed = false;
  Ending ending;
  auto operator<=>(const Convolution&) const = default;
};

/// y = softmax(scale q k + bias) v, each [batch, heads, rows, columns]. Its tensors are q, k, v, y
/// and the bias.
struct Attending {
  Array q, k, v, y;
  std::optional<Array> bias;
  float scale = 1;
  auto operator<=>(const Attending&) const = default;
};

struct Problem {
  DType type;  // of every tensor, unless a Gemm widens
  std::variant<Gemm, Convolution, Attending> work;
  bool tf32 = false;
  auto operator<=>(const Problem&) const = default;
};

class GpuQueue;

/// One algorithm for one problem. Any thread may use it.
class Routine {
 public:
  virtual ~Routine() = default;
  /// After the problem's tensors comes the workspace.
  virtual void enqueue(std::span<const Address> addresses, Stream stream,
                       GpuQueue& queue) const = 0;

  size_t workspace_bytes = 0;

 protected:
  /// A call writes to the library's descriptors, which copies of a routine share.
  std::shared_ptr<std::mutex> calling_ = std::make_shared<std::mutex>();
};

using Routines = std::vector<std::shared_ptr<const Routine>>;

/// Each gives up to `most` routines, the likely fastest first; none if the library has no way.
Routines cublas_routines(Handle library, const Problem& problem, size_t most);
Routines cudnn_routines(Handle library, const Problem& problem, size_t most);

}  // namespace sanderling::cuda
