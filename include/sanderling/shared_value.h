#pragma once

#include <memory>
#include <vector>

#include "sanderling/tensor.h"

namespace sanderling {

/// A model's input or output that has an identity, as ONNX Runtime's OrtValue has. Its copies are
/// one value, and stay so where a Tensor cannot be overwritten and must be replaced: that is, for
/// strings and for a cache that can grow. Any thread may use it.
class SharedValue {
 public:
  enum class Access { ReadWrite, ReadOnly };

  explicit SharedValue(AnyValue value = {}, Access access = Access::ReadWrite);
  SharedValue(Tensor tensor) : SharedValue(AnyValue(std::move(tensor))) {}
  /// There is no move, so none is ever left without a value.
  SharedValue(const SharedValue&) = default;
  SharedValue& operator=(const SharedValue&) = default;

  /// The tensor in the caller's memory, or on WebGPU the live value whose `address` this is. With
  /// another type or shape, it is that value's first bytes: all of them, or a multiple of 4.
  static SharedValue at(DType type, std::vector<int64_t> shape, Device device, void* address);

  AnyValue get() const;
  bool read_only() const;

  // The rest throw unless the value is a tensor.

  Tensor tensor() const;
  /// The tensor, in memory that is the value's from now on. A cache on a GPU has none of its own,
  /// so it is copied once and gives up its room to grow.
  Tensor settled() const;
  /// Good for as long as the value lives. WebGPU's memory has no address, so there it is a handle
  /// that only `at` understands.
  void* address() const;
  /// Replaces the elements with those of a tensor of the same type and shape, from any device.
  void assign(const Tensor& source) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sanderling
