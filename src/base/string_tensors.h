// The elements of string tensors. Each is a pointer, which kernels copy like any number, so a small
// tensor can stand for any amount of text. What is made here counts against the memory limit.
#pragma once

#include <functional>
#include <string_view>

#include "sanderling/tensor.h"

namespace sanderling {

/// Valid while the tensor's elements are.
class StringViews {
 public:
  /// Throws unless the tensor holds strings.
  explicit StringViews(const Tensor& tensor);

  size_t size() const { return pointers_.size(); }
  std::string_view operator[](size_t index) const;
  /// The sum of their lengths.
  uint64_t characters() const;

 private:
  std::span<const int64_t> pointers_;
};

/// The memory that strings take, if they have so many characters in all.
uint64_t string_bytes(uint64_t count, uint64_t characters);

/// Calls `make` for each element in turn, once there is room for so many characters in all.
Tensor make_strings(std::vector<int64_t> shape, uint64_t characters,
                    const std::function<std::string(size_t index)>& make);

/// A tensor that owns its strings, for one that may only point to those of others.
Tensor copy_strings(const Tensor& tensor);

}  // namespace sanderling
